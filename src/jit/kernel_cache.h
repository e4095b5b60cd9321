// From source to loaded kernels, compiling only what neither this process nor the disk has seen.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "device/device.h"
#include "support/disk_cache.h"
#include "support/hash.h"

namespace mind::exec {

/// An empty path means none.
struct BuildOptions {
  /// Trouble with it only loses the caching.
  support::DiskCache cache;
  /// Gets NAME.extension for every kernel, cached or not. Trouble with it is an Error.
  std::filesystem::path dump_dir = {};
  /// As in RuntimeConfig.
  bool use_dump = false, debug_info = false;
  int threads = INT32_MAX;
  /// Its limit holds for each run of a compiler.
  support::Stop stop = {};
};

struct Built {
  /// One for each source, in order.
  std::vector<std::shared_ptr<const device::Kernel>> kernels;
  /// How many missed every cache.
  uint64_t compiled = 0;
};

/// Builds kernels in the background while their caller makes the next sources. Misses compile in parallel, equal
/// sources once, and several in one run where the backend gains by that.
class KernelBuild {
 public:
  KernelBuild(const device::Backend& backend, BuildOptions options);
  KernelBuild(const KernelBuild&) = delete;
  KernelBuild& operator=(const KernelBuild&) = delete;
  ~KernelBuild();

  void add(device::Source source);
  /// Throws CompileError with the compiler's log and the path of a copy of the source, or what a Stop throws.
  Built finish();

 private:
  class Queue;
  const device::Backend& backend_;
  const BuildOptions options_;
  const std::string identity_;
  /// A place for each distinct kernel, which its miss fills.
  std::unordered_map<support::Digest, std::shared_ptr<const device::Kernel>, support::DigestHash> kernels_;
  std::vector<support::Digest> keys_;
  uint64_t misses_ = 0;
  std::unique_ptr<Queue> queue_;
};

/// The same, for sources that are all at hand.
Built build_kernels(const device::Backend& backend, std::span<const device::Source> sources,
                    const BuildOptions& options);

/// Unloads the kernels that no plan holds.
void forget_kernels();

/// `mind` under the XDG cache folder; empty if the environment names neither that nor a home.
std::filesystem::path default_cache_dir();

}  // namespace mind::exec
