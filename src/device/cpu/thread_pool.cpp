// A launch deals its shards in contiguous runs, one to each thread's lane. A thread works through its own lane, so it
// meets the same data launch after launch, and then steals from the far end of the others. A launch waits for shards
// and never for threads: one that is asleep or has no core delays nothing.
#include "device/cpu/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <optional>

#include "device/cpu/scratch.h"
#include "device/cpu/waiter.h"
#include "support/float_scope.h"

namespace mind::device::cpu {
namespace {

constexpr int most_threads = 512;
constexpr int shards_per_thread = 4;
constexpr size_t cache_line = 64;

/// The shards that are left in a lane.
struct alignas(8) Run {
  int16_t begin = 0, end = 0;
  /// Of the launch. It keeps a worker that is late from one launch out of a narrower one.
  int32_t threads = 0;
  bool empty() const { return begin == end; }
};

struct alignas(cache_line) Lane {
  std::atomic<Run> run;
  Waiter waiter;
  Scratch scratch;

  std::optional<int> claim(int thread, bool own) {
    Run seen = run.load();
    while (!seen.empty() && thread < seen.threads) {
      Run rest = seen;
      const int shard = own ? rest.begin++ : --rest.end;
      if (run.compare_exchange_weak(seen, rest)) return shard;
    }
    return std::nullopt;
  }
};

struct Job {
  Entry* entry = nullptr;
  const void* slots = nullptr;
  int shards = 0;
};

/// Leaves the host's signals to the host's threads, apart from those of faults and profilers.
void block_signals() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int kept : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, kept);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
}

/// Thread 0 is whichever caller holds the pool. Never destroyed, so workers need no shutting down at exit.
class Pool {
 public:
  static Pool& instance() {
    static Pool* const pool = new Pool;
    // A child has none of the workers, and their locks may be held: it abandons them and starts again.
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { new (pool) Pool; });
    return *pool;
  }

  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() { held_.store(false, std::memory_order_release); }

  void run(Entry* entry, size_t scratch_bytes, const Launch& launch) {
    const int64_t wanted = std::min<int64_t>({launch.threads, launch.shards, most_threads});
    const int threads = start_threads(static_cast<int>(wanted));
    const int shards = static_cast<int>(std::min<int64_t>(launch.shards, threads * shards_per_thread));
    for (int thread = 0; thread < threads; ++thread) lanes_[thread]->scratch.reserve(scratch_bytes);
    job_ = {entry, launch.slots.data(), shards};
    unfinished_.store(shards, std::memory_order_relaxed);
    deal(shards, threads);
    work(0, threads);
    lanes_[0]->waiter.wait_until([&] { return unfinished_ == 0; });
  }

 private:
  /// Returns how many there are to use: fewer than wanted if the system refuses.
  int start_threads(int wanted) {
    try {
      for (; started_ < wanted; ++started_) {
        lanes_[started_] = std::make_unique<Lane>();
        if (started_ > 0) std::thread(&Pool::serve, this, started_).detach();
      }
    } catch (const std::system_error&) {
      return started_;
    }
    return wanted;
  }

  void deal(int shards, int threads) {
    const auto boundary = [&](int thread) { return static_cast<int16_t>(thread * shards / threads); };
    for (int thread = 0; thread < threads; ++thread) {
      lanes_[thread]->run = Run{boundary(thread), boundary(thread + 1), threads};
      lanes_[thread]->waiter.wake();
    }
  }

  [[noreturn]] void serve(int thread) {
    block_signals();
    pthread_setname_np(pthread_self(), "mind-worker");
    const support::StrictFloatScope strict;
    Lane& lane = *lanes_[thread];
    while (true) {
      Run run;
      lane.waiter.wait_until([&] { return !(run = lane.run).empty(); });
      work(thread, run.threads);
    }
  }

  /// The job and the scratch are read only after a claim, which keeps the launch from ending until it is reported.
  void work(int thread, int threads) {
    int finished = 0;
    for (int distance = 0; distance < threads; ++distance) {
      Lane& lane = *lanes_[(thread + distance) % threads];
      for (; const std::optional<int> shard = lane.claim(thread, distance == 0); ++finished) {
        job_.entry(job_.slots, *shard, job_.shards, lanes_[thread]->scratch.data());
      }
    }
    if (finished > 0 && unfinished_.fetch_sub(finished) == finished) lanes_[0]->waiter.wake();
  }

  std::array<std::unique_ptr<Lane>, most_threads> lanes_;
  alignas(cache_line) std::atomic<bool> held_ = false;
  int started_ = 0;
  alignas(cache_line) Job job_;
  alignas(cache_line) std::atomic<int> unfinished_ = 0;
};

class ShardedKernel final : public Kernel {
 public:
  ShardedKernel(Entry* entry, size_t scratch_bytes, std::shared_ptr<void> code)
      : entry_(entry), scratch_bytes_(scratch_bytes), code_(std::move(code)) {}

  void launch(const Launch& launch) const override { run_shards(entry_, scratch_bytes_, launch); }

 private:
  Entry* entry_;
  size_t scratch_bytes_;
  std::shared_ptr<void> code_;
};

}  // namespace

void run_shards(Entry* entry, size_t scratch_bytes, const Launch& launch) {
  const support::StrictFloatScope strict;
  if (launch.shards > 1 && launch.threads > 1) {
    Pool& pool = Pool::instance();
    if (const std::unique_lock held(pool, std::try_to_lock); held) return pool.run(entry, scratch_bytes, launch);
  }
  const ScratchLease scratch(scratch_bytes);
  entry(launch.slots.data(), 0, 1, scratch.data());
}

std::shared_ptr<const Kernel> make_kernel(Entry* entry, size_t scratch_bytes, std::shared_ptr<void> code) {
  return std::make_shared<ShardedKernel>(entry, scratch_bytes, std::move(code));
}

}  // namespace mind::device::cpu
