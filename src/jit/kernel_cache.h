// From source to loaded kernels, compiling only what neither this process nor the disk has seen.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <unordered_set>
#include <vector>

#include "device/device.h"
#include "support/hash.h"

namespace mind::exec {

/// An empty path means none.
struct CacheOptions {
  /// Trouble with it only loses the caching.
  std::filesystem::path cache_dir;
  /// Gets NAME.extension for every kernel, cached or not. Trouble with it is an Error.
  std::filesystem::path dump_dir;
};

inline CacheOptions cache_options(const RuntimeConfig& config) { return {config.cache_dir, config.dump_dir}; }

struct Built {
  /// One for each source, in order.
  std::vector<std::shared_ptr<const device::Kernel>> kernels;
  /// How many missed every cache.
  uint64_t compiled = 0;
};

/// Builds kernels in the background while their caller makes the next sources. Misses compile in parallel, equal
/// sources once, and several in one run where the backend gains by that. Kernels stay loaded until the process ends.
class KernelBuild {
 public:
  KernelBuild(const device::Backend& backend, CacheOptions options);
  KernelBuild(const KernelBuild&) = delete;
  KernelBuild& operator=(const KernelBuild&) = delete;
  ~KernelBuild();

  void add(device::Source source);
  /// Throws CompileError with the compiler's log and the path of a copy of the source.
  Built finish();

 private:
  class Queue;
  const device::Backend& backend_;
  const CacheOptions options_;
  const std::string identity_;
  std::vector<support::Digest> keys_;
  std::unordered_set<support::Digest, support::DigestHash> seen_;
  uint64_t misses_ = 0;
  std::unique_ptr<Queue> queue_;
};

/// The same, for sources that are all at hand.
Built build_kernels(const device::Backend& backend, std::span<const device::Source> sources,
                    const CacheOptions& options);

/// `mind` under the XDG cache folder; empty if the environment names neither that nor a home.
std::filesystem::path default_cache_dir();

}  // namespace mind::exec
