// Settings, limits, the random stream and counters.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace mind {

namespace detail {
struct Access;
}
namespace exec {
class Context;
}

/// 0 is the default, or no limit. What is left empty comes from the environment variable beside it.
struct RuntimeConfig {
  /// False permits results that differ from run to run. No kernel needs that at present.
  bool deterministic = true;
  uint64_t seed = 0;
  /// For all of the runtime's tensors and intermediates. Going over it throws LimitError before any kernel runs.
  size_t max_memory_mb = 0;
  int max_threads = 0;  ///< MIND_THREADS
  /// For each computation, checked between kernels. Going over it throws LimitError, and changes no tensor.
  int64_t timeout_ms = 0;
  /// Times each kernel for `Runtime::profile`, which waits for each in turn.
  bool profile = false;

  std::string device = {};        ///< MIND_DEVICE: where new tensors are made
  std::string cpu_backend = {};   ///< MIND_CPU_BACKEND
  std::string cuda_backend = {};  ///< MIND_CUDA_BACKEND
  std::string c_compiler = {};    ///< MIND_CC
  std::string cache_dir = {};     ///< MIND_CACHE_DIR
  std::string dump_dir = {};      ///< MIND_DUMP_DIR
  std::optional<int> debug = {};  ///< MIND_DEBUG
  /// MIND_TUNE_MS: how long the autotuner may search for a faster form of each new kernel. 0 turns it off.
  std::optional<int> tune_ms = {};
  /// MIND_TENSOR_CORES: `auto`; `mma`, the instructions of sm_80 even on a later GPU; or `off`.
  std::string tensor_cores = {};
  /// MIND_TF32: whether tensor cores may take products of f32, with their factors rounded to 11 bits.
  std::optional<bool> tf32 = {};
};

struct Stats {
  uint64_t kernels_launched;
  /// Those that missed every cache.
  uint64_t kernels_compiled;
  uint64_t bytes_in_use, peak_bytes;
};

/// Totals over all launches of one kernel. Operations and bytes are estimates.
struct KernelProfile {
  std::string name;
  uint64_t launches = 0;
  double seconds = 0, flops = 0, bytes = 0;
};

/// Tensors and traced functions may outlive their runtime.
class Runtime {
 public:
  /// Current on the constructing thread until it is destroyed.
  explicit Runtime(RuntimeConfig config = {});
  /// Current nowhere: for a host with threads of its own.
  static Runtime detached(RuntimeConfig config);
  Runtime(Runtime&& other) noexcept;
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  Runtime& operator=(Runtime&&) = delete;
  ~Runtime();

  class Scope {
   public:
    Scope(Scope&&) noexcept = default;
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    Scope& operator=(Scope&&) = delete;
    ~Scope();

   private:
    friend class Runtime;
    friend struct detail::Access;
    struct Entry;
    explicit Scope(std::shared_ptr<exec::Context> context);
    std::shared_ptr<Entry> entry_;
  };
  /// Current on the calling thread while the Scope lives.
  [[nodiscard]] Scope enter();

  /// The innermost on this thread; else the process's default, which is set from the environment.
  static Runtime& current();

  Stats stats() const;
  /// Slowest first. Empty unless `profile` is set.
  std::vector<KernelProfile> profile() const;

 private:
  friend struct detail::Access;
  explicit Runtime(std::shared_ptr<exec::Context> context);
  std::shared_ptr<exec::Context> context_;
  std::optional<Scope> scope_;
};

}  // namespace mind
