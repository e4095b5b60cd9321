// Tells long work when to give up.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace mind::support {

/// Raising it cancels the work that began before, and none that begins after, so nobody has to reset it.
using Cancellations = std::atomic<uint64_t>;

/// Once it is due it stays so. Any thread may ask, without a lock.
class Stop {
 public:
  /// Never due.
  Stop() = default;
  /// A limit of 0 is none. The counters must outlive it.
  Stop(int64_t limit_ms, const Cancellations& first, const Cancellations* second = nullptr)
      : limit_ms_(limit_ms), counters_{&first, second}, seen_(cancellations()) {
    if (has_deadline()) start_ = Clock::now();
  }

  /// With its clock started again, and with at least this long on it if it has a deadline.
  Stop restarted(int64_t least_ms) const;

  Stop without_deadline() const {
    Stop patient = *this;
    patient.limit_ms_ = 0;
    return patient;
  }

  bool has_deadline() const { return limit_ms_ > 0; }
  bool is_due() const { return cancellations() != seen_ || (has_deadline() && is_late()); }
  /// If it is due, throws CancelledError or LimitError.
  void check(const char* work = "a computation") const {
    if (is_due()) give_up(work);
  }

 private:
  using Clock = std::chrono::steady_clock;

  uint64_t cancellations() const {
    uint64_t sum = 0;
    for (const Cancellations* counter : counters_) sum += counter ? counter->load(std::memory_order_acquire) : 0;
    return sum;
  }
  bool is_late() const;
  [[noreturn]] void give_up(const char* work) const;

  int64_t limit_ms_ = 0, least_ms_ = 0;
  std::array<const Cancellations*, 2> counters_ = {};
  uint64_t seen_ = 0;
  Clock::time_point start_;
};

}  // namespace mind::support
