// Waiting that answers within a microsecond at first, and costs nothing after that.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace mind::device::cpu {

/// One thread waits for a condition on sequentially consistent atomics; whoever makes it true then calls `wake`.
class Waiter {
 public:
  template <class Condition>
  void wait_until(Condition holds) {
    if (holds() || spin_until(holds)) return;
    std::unique_lock lock(mutex_);
    // The flag goes up before each test, so either we see the condition or the waker sees the flag.
    for (asleep_ = true; !holds(); asleep_ = true) alarm_.wait(lock);
    asleep_ = false;
  }

  void wake() {
    if (!asleep_ || !asleep_.exchange(false)) return;
    // Once the mutex is free, the waiter is inside `wait` or past it.
    mutex_.lock();
    mutex_.unlock();
    alarm_.notify_one();
  }

 private:
  /// Long enough to bridge the gap between the kernels of a plan.
  static constexpr std::chrono::microseconds spin_time{200};
  static constexpr int polls_between_yields = 128;

  template <class Condition>
  static bool spin_until(Condition holds) {
    const auto deadline = std::chrono::steady_clock::now() + spin_time;
    do {
      for (int poll = 0; poll < polls_between_yields; ++poll) {
        if (holds()) return true;
        relax();
      }
      // Where threads outnumber cores, the one we wait for may need ours.
      std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
  }

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("isb");
#endif
  }

  std::atomic<bool> asleep_ = false;
  std::mutex mutex_;
  std::condition_variable alarm_;
};

}  // namespace mind::device::cpu
