#include "support/resources.h"

#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <string>

#include "support/file.h"

namespace mind::support {
namespace {

using std::filesystem::path;

/// No limit is written as `max` or -1, or has no file.
bool is_limit(int64_t value) { return value > 0; }

int64_t leading_number(const std::string& text) { return std::strtoll(text.c_str(), nullptr, 10); }

void tighten(std::optional<int64_t>& limit, int64_t value) {
  if (is_limit(value)) limit = std::min(limit.value_or(value), value);
}

void tighten_by_group(GroupLimits& limits, const path& group) {
  const auto read = [&](const char* name) { return read_file(group / name).value_or(""); };
  const auto tighten_cores = [&](const std::string& quota_text, const std::string& period_text) {
    const int64_t quota = leading_number(quota_text), period = leading_number(period_text);
    if (is_limit(quota) && period > 0) tighten(limits.cores, (quota - 1) / period + 1);
  };
  const std::string bandwidth = read("cpu.max");  // QUOTA PERIOD
  tighten_cores(bandwidth, bandwidth.substr(bandwidth.find(' ') + 1));
  tighten_cores(read("cpu.cfs_quota_us"), read("cpu.cfs_period_us"));
  tighten(limits.memory_bytes, leading_number(read("memory.max")));
  tighten(limits.memory_bytes, leading_number(read("memory.limit_in_bytes")));
}

const GroupLimits& own_limits() {
  static const GroupLimits limits = group_limits();
  return limits;
}

}  // namespace

GroupLimits group_limits(const path& membership, const path& mounts) {
  GroupLimits limits;
  std::istringstream lines(read_file(membership).value_or(""));
  // Each line is ID:CONTROLLERS:GROUP. Version 1 mounts a folder named after the controllers; version 2 names none.
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    if (!controllers.empty() && !controllers.starts_with("cpu") && controllers != "memory") continue;
    // A container sees its own group at the top of the mount, whatever the line says.
    path folder = mounts / controllers;
    tighten_by_group(limits, folder);
    for (const path& part : path(group).relative_path()) tighten_by_group(limits, folder /= part);
  }
  return limits;
}

int usable_cores() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const int64_t cores = known ? CPU_COUNT(&allowed) : std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L);
  return static_cast<int>(std::min(cores, own_limits().cores.value_or(cores)));
}

uint64_t usable_memory_bytes() {
  struct sysinfo machine;
  const int64_t bytes = sysinfo(&machine) == 0 ? (machine.totalram + machine.totalswap) * machine.mem_unit : INT64_MAX;
  return std::min(bytes, own_limits().memory_bytes.value_or(bytes));
}

}  // namespace mind::support
