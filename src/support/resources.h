// How much of the machine this process may use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace mind::support {

/// The tightest limits of a process's control groups and their ancestors, in either version of cgroups.
struct GroupLimits {
  /// Rounded up.
  std::optional<int64_t> cores;
  std::optional<int64_t> memory_bytes;
};

GroupLimits group_limits(const std::filesystem::path& membership = "/proc/self/cgroup",
                         const std::filesystem::path& mounts = "/sys/fs/cgroup");

/// By affinity and quota. At least 1.
int usable_cores();
/// Memory and swap, or the control group's limit.
uint64_t usable_memory_bytes();

}  // namespace mind::support
