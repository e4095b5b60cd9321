// Settings, limits, the random stream and counters.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mind/execution_trace.h"
#include "mind/profile.h"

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
  /// For each computation, and for each run of a compiler. Going over it throws LimitError, and changes no tensor.
  int64_t timeout_ms = 0;
  /// Times each kernel for `Runtime::profile` and `profile_report`, which waits for each in turn.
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
  /// MIND_CACHE_MB: how much of the disk `cache_dir` may take. By default 1024; with 0, nothing is stored.
  std::optional<int> cache_mb = {};

  /// Notes each computation for `Runtime::execution_trace`. The second does so too, and keeps the elements.
  bool trace = false, trace_values = false;
  /// MIND_CHECK_KERNELS: throws CheckError for the first kernel whose results are not the interpreter's.
  std::optional<bool> check_kernels = {};
  /// MIND_CHECK_NAN: throws CheckError for the first kernel that makes a NaN without having read one.
  std::optional<bool> check_nan = {};
  /// MIND_USE_DUMP: a kernel's file that is already in `dump_dir` is compiled in place of the rendered source.
  std::optional<bool> use_dump = {};
  /// MIND_DEBUG_INFO: C kernels are built unoptimised, for a debugger to step through their files in `dump_dir`.
  std::optional<bool> debug_info = {};

  /// What programs in MIND's language may do: any of `fileread`, `filewrite` and `native`. No variable grants these.
  std::vector<std::string> allow = {};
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

  /// Whether `allow` has the capability.
  bool allows(std::string_view capability) const;
  /// Throws CapabilityError unless it does, and notes its use in the execution trace.
  void require(const std::string& capability);

  Stats stats() const;
  /// Slowest first. Empty unless `profile` is set.
  std::vector<KernelProfile> profile() const;
  /// The same in full. On the CPU, the first call measures the processor's peak.
  ProfileReport profile_report() const;
  /// Empty unless `trace` is set.
  ExecutionTrace execution_trace() const;
  /// Starts the profile and the trace anew.
  void clear_records();

  /// Makes the computations and compilations that are under way throw CancelledError. Later ones run as usual.
  /// It takes no lock, so any thread or signal handler may call it.
  void cancel() noexcept;

  /// Drops this runtime's plans, and all that the process keeps for reuse: source, kernels, and free blocks.
  void trim_memory();
  /// Removes from `cache_dir` the entries that were used least recently, until the rest take at most this much.
  void trim_disk_cache(size_t keep_mb = 0);

 private:
  friend struct detail::Access;
  explicit Runtime(std::shared_ptr<exec::Context> context);
  std::shared_ptr<exec::Context> context_;
  std::optional<Scope> scope_;
};

}  // namespace mind
