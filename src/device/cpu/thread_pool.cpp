// A launch is announced in one word, from which each thread knows its lane: a contiguous run of the shards. A thread
// works through its own lane, so it meets the same data launch after launch, and then steals from the far end of the
// others. A launch waits for shards and never for threads: one that is asleep or has no core delays nothing.
#include "device/cpu/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <optional>

#include "device/cpu/host_channel.h"
#include "device/cpu/scratch.h"
#include "device/cpu/waiter.h"
#include "support/errand.h"
#include "support/float_scope.h"

namespace mind::device::cpu {
namespace {

constexpr int most_threads = 512;
constexpr int shards_per_thread = 4;
/// As many as one lane can count.
constexpr int most_shards = 2047;
constexpr size_t cache_line = 64;
/// Each thread wakes this many others, so that the caller makes few system calls however many are asleep.
constexpr int sleepers_per_waker = 4;

struct Announcement {
  /// Counts launches, and may wrap.
  uint64_t number : 42 = 0;
  uint64_t threads : 10 = 0, shards : 12 = 0;

  int first_shard(int thread) const { return static_cast<int>(thread * shards / threads); }
};

/// How many shards have been taken from each end of a lane. That of an earlier launch stands for none, so nobody has to
/// reset it.
struct Claims {
  uint64_t launch : 42 = 0;
  uint64_t front : 11 = 0, back : 11 = 0;
};

struct Lane {
  alignas(cache_line) std::atomic<Claims> claims;
  alignas(cache_line) Waiter waiter;
  Scratch scratch;
};

int shard_count(const Launch& launch, int64_t usual) {
  return static_cast<int>(std::min<int64_t>({launch.shards, std::max(usual, launch.pieces), most_shards}));
}

bool is_stopped(const support::Stop* stop) { return stop != nullptr && stop->is_due(); }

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

  /// Returns how many threads there are to use.
  int reserve(int64_t wanted, size_t scratch_bytes) {
    const int threads = start_threads(static_cast<int>(std::min<int64_t>(wanted, most_threads)));
    if (scratch_bytes > 0) reserve_scratch(threads, scratch_bytes);
    return threads;
  }

  void run(Entry* entry, size_t scratch_bytes, const Launch& launch) {
    const int threads = reserve(std::min<int64_t>(launch.threads, launch.shards), scratch_bytes);
    const int shards = shard_count(launch, threads * shards_per_thread);
    unfinished_.store(shards, std::memory_order_relaxed);
    entry_ = entry;
    slots_ = launch.slots.data();
    stop_ = launch.pieces > 1 ? launch.stop : nullptr;
    Announcement next = announced_.load(std::memory_order_relaxed);
    ++next.number, next.threads = threads, next.shards = shards;
    announced_ = next;
    work(0, next);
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

  void reserve_scratch(int threads, size_t bytes) {
    if (threads <= scratch_threads_ && bytes <= scratch_bytes_) return;
    threads = std::max(threads, scratch_threads_), bytes = std::max(bytes, scratch_bytes_);
    for (int thread = 0; thread < threads; ++thread) lanes_[thread]->scratch.reserve(bytes);
    scratch_threads_ = threads, scratch_bytes_ = bytes;
  }

  [[noreturn]] void serve(int thread) {
    support::block_signals();
    pthread_setname_np(pthread_self(), "mind-worker");
    const support::StrictFloatScope strict;
    for (Announcement launch;; work(thread, launch)) {
      const uint64_t last = launch.number;
      lanes_[thread]->waiter.wait_until([&] {
        launch = announced_;
        return launch.number != last && thread < static_cast<int>(launch.threads);
      });
    }
  }

  /// Nothing if the lane is empty, or the launch is over. A launch changes each of its lanes before it ends, so a claim
  /// that finds the lane as it was while the launch was on belongs to that launch.
  std::optional<int> claim(int owner, bool from_the_front, Announcement launch) {
    const int begin = launch.first_shard(owner), end = launch.first_shard(owner + 1);
    std::atomic<Claims>& claims = lanes_[owner]->claims;
    for (Claims seen = claims; announced_.load().number == launch.number;) {
      Claims next = seen.launch == launch.number ? seen : Claims{launch.number};
      if (next.front + next.back == end - begin) break;
      const int shard = from_the_front ? begin + next.front++ : end - ++next.back;
      if (claims.compare_exchange_weak(seen, next)) return shard;
    }
    return std::nullopt;
  }

  /// The kernel and the scratch are read only after a claim, which keeps the launch from ending until it is reported.
  void work(int thread, Announcement launch) {
    const int threads = launch.threads, first_sleeper = thread * sleepers_per_waker + 1;
    for (int other = first_sleeper; other < std::min(first_sleeper + sleepers_per_waker, threads); ++other) {
      lanes_[other]->waiter.wake();
    }
    for (int distance = 0; distance < threads; ++distance) {
      int finished = 0;
      for (; const std::optional<int> shard = claim((thread + distance) % threads, distance == 0, launch); ++finished) {
        if (!is_stopped(stop_)) entry_(slots_, *shard, launch.shards, lanes_[thread]->scratch.data());
      }
      // Before looking at the next lane, so that the end of a launch doesn't wait for a search of them all.
      if (finished > 0 && unfinished_.fetch_sub(finished) == finished) return lanes_[0]->waiter.wake();
    }
  }

  std::array<std::unique_ptr<Lane>, most_threads> lanes_;
  // The caller's own.
  alignas(cache_line) std::atomic<bool> held_ = false;
  int started_ = 0, scratch_threads_ = 0;
  size_t scratch_bytes_ = 0;
  // One line tells a worker all of a launch.
  alignas(cache_line) std::atomic<Announcement> announced_;
  Entry* entry_ = nullptr;
  const void* slots_ = nullptr;
  const support::Stop* stop_ = nullptr;
  alignas(cache_line) std::atomic<int> unfinished_ = 0;
};

class ShardedKernel final : public Kernel {
 public:
  ShardedKernel(Entry* entry, size_t scratch_bytes, std::shared_ptr<void> code)
      : entry_(entry), scratch_bytes_(scratch_bytes), code_(std::move(code)) {}

  void launch(const Launch& launch) const override { run_shards(entry_, scratch_bytes_, launch); }

  void reserve(Channel& channel, size_t /*slots*/, int threads) const override {
    static_cast<HostChannel&>(channel).scratch.reserve(scratch_bytes_);
    if (threads == 1) return;
    Pool& pool = Pool::instance();
    while (!pool.try_lock()) std::this_thread::yield();
    const std::unique_lock held(pool, std::adopt_lock);
    pool.reserve(threads, scratch_bytes_);
  }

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
  const auto* channel = static_cast<const HostChannel*>(launch.channel);
  const ScratchLease lease(channel != nullptr ? 0 : scratch_bytes);
  void* const scratch = channel != nullptr ? channel->scratch.data() : lease.data();
  const int shards = shard_count(launch, 1);
  for (int shard = 0; shard < shards && (shard == 0 || !is_stopped(launch.stop)); ++shard) {
    entry(launch.slots.data(), shard, shards, scratch);
  }
}

std::shared_ptr<const Kernel> make_kernel(Entry* entry, size_t scratch_bytes, std::shared_ptr<void> code) {
  return std::make_shared<ShardedKernel>(entry, scratch_bytes, std::move(code));
}

}  // namespace mind::device::cpu
