// Waiting that answers within a microsecond at first, and costs nothing after that.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "support/futex.h"

namespace mind::device::cpu {

/// One thread waits for a condition on sequentially consistent atomics; whoever makes it true then calls `wake`.
class Waiter {
 public:
  template <class Condition>
  void wait_until(Condition holds) {
    if (holds() || spin_until(holds)) return;
    // The flag goes up before each test, so either we see the condition or the waker sees the flag.
    for (asleep_ = 1; !holds(); asleep_ = 1) support::sleep_while(asleep_, 1);
    asleep_ = 0;
  }

  void wake() {
    if (asleep_ != 0 && asleep_.exchange(0) != 0) support::wake_sleepers(asleep_);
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

  std::atomic<uint32_t> asleep_ = 0;
};

}  // namespace mind::device::cpu
