// A thread that does one piece of work each time it is asked. Asking takes no lock and no memory.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <thread>

namespace mind::support {

/// For one caller at a time. Where the thread can't be made, or was lost in a fork, `start` does the work itself.
class Errand {
 public:
  explicit Errand(std::function<void()> work);
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand();

  /// The last one must have been waited for.
  void start();
  bool is_done() const { return state_ != busy || !has_thread(); }
  /// Throws what the work threw, once.
  void wait();

 private:
  static constexpr uint32_t idle = 0, busy = 1, ending = 2;

  bool has_thread() const;
  void serve();
  void perform() noexcept;
  void enter(uint32_t state);

  const std::function<void()> work_;
  const pid_t process_;
  std::atomic<uint32_t> state_ = idle;
  std::exception_ptr failure_;
  std::unique_ptr<std::thread> thread_;
};

/// Leaves the host's signals to the host's threads, apart from those of faults and profilers.
void block_signals();

}  // namespace mind::support
