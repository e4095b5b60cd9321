// A profile as a table, and as a Chrome trace.
#include <unistd.h>

#include <algorithm>
#include <ostream>
#include <span>
#include <utility>

#include "inspect/json.h"
#include "mind/inspect.h"
#include "support/atomic_file.h"

namespace mind {
namespace {

using inspect::json_string;
using inspect::json_strings;
using support::text;

constexpr size_t most_names_in_a_cell = 4;

/// On one line, whatever the names hold.
std::string table_cell(const std::vector<std::string>& names) {
  std::string cell = support::join(std::span(names).first(std::min(names.size(), most_names_in_a_cell)));
  std::ranges::replace_if(cell, [](unsigned char letter) { return letter < ' '; }, '?');
  return names.size() > most_names_in_a_cell ? text("{} and {} more", cell, names.size() - most_names_in_a_cell) : cell;
}

std::string percentage(double share) { return share > 0 ? text("{:.1f}%", 100 * share) : "-"; }

std::string table_row(const ProfileReport::Kernel& kernel, double total_seconds, size_t name_width) {
  const double nanoseconds = std::max(kernel.seconds * 1e9, 1.0);
  const std::string origin =
      table_cell(kernel.modules) + (kernel.modules.empty() ? "" : ": ") + table_cell(kernel.operations);
  return text("{:{}} {:8} {:10.3f} {:>6} {:9.1f} {:>7} {:8.1f} {:>7}  {}\n", table_cell({kernel.name}), name_width,
              kernel.launches, nanoseconds / 1e6, percentage(kernel.seconds / total_seconds),
              kernel.flops / nanoseconds, percentage(kernel.share_of_peak), kernel.bytes / nanoseconds,
              percentage(kernel.share_of_bandwidth), origin);
}

/// All of an event but its time and place.
std::string event_fields(const ProfileReport::Kernel& kernel) {
  const auto launches = static_cast<double>(std::max<uint64_t>(kernel.launches, 1));
  return text(R"("name": {}, "cat": {}, "args": {{"modules": {}, "operations": {}, "flops": {:.0f}, "bytes": {:.0f}}})",
              json_string(kernel.name), json_string(kernel.device), json_strings(kernel.modules),
              json_strings(kernel.operations), kernel.flops / launches, kernel.bytes / launches);
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const ProfileReport& report) {
  size_t name_width = 6;
  double seconds = 0;
  uint64_t launches = 0;
  for (const ProfileReport::Kernel& kernel : report.kernels) {
    name_width = std::max(name_width, kernel.name.size());
    seconds += kernel.seconds;
    launches += kernel.launches;
  }
  stream << text("{:{}} launches         ms   time   GFLOP/s of peak     GB/s of peak  from\n", "kernel", name_width);
  for (const ProfileReport::Kernel& kernel : report.kernels) stream << table_row(kernel, seconds, name_width);
  return stream << text("{:{}} {:8} {:10.3f}\n", "total", name_width, launches, seconds * 1e3)
                << text("compiling: {:.1f} ms; plans: {}; kernels not in a cache: {}\n", report.compile_seconds * 1e3,
                        report.plans, report.kernels_compiled)
                << text("memory: {:.1f} MiB in use, {:.1f} MiB at most\n",
                        static_cast<double>(report.bytes_in_use) / 0x1p20,
                        static_cast<double>(report.peak_bytes) / 0x1p20);
}

void save_chrome_trace(const std::filesystem::path& path, const ProfileReport& report) {
  std::vector<std::string> fields{R"("name": "compile", "cat": "compile")"};
  for (const ProfileReport::Kernel& kernel : report.kernels) fields.push_back(event_fields(kernel));
  const pid_t process = getpid();
  std::string json = text(
      R"({{"traceEvents": [{{"ph": "M", "pid": {}, "name": "process_name", "args": {{"name": "MIND"}}}})", process);
  std::optional<uint64_t> bytes_shown;
  for (const ProfileReport::Event& event : report.events) {
    if (event.kernel < -1 || event.kernel >= std::ssize(report.kernels))
      support::fail<Error>("save_chrome_trace: an event is of kernel {}, which the report lacks", event.kernel);
    const std::string place = text(R"("pid": {}, "tid": {}, "ts": {:.3f})", process, event.thread, event.start * 1e6);
    json += text(
        ",\n"
        R"({{"ph": "X", {}, "dur": {:.3f}, {}}})",
        place, event.seconds * 1e6, fields[event.kernel + 1]);
    if (std::exchange(bytes_shown, event.bytes_in_use) == event.bytes_in_use) continue;
    json += text(
        ",\n"
        R"({{"ph": "C", {}, "name": "memory", "args": {{"bytes": {}}}}})",
        place, event.bytes_in_use);
  }
  support::replace_file(path, json + "]}\n");
}

}  // namespace mind
