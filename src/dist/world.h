// This process among the others: the line of its transfers, and the end of the job.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "dist/transfer.h"

namespace mind::dist {

/// Transfers run one after another. A thread moves them along while kernels run, and whoever waits for one takes over.
class World {
 public:
  /// Null for a process that is on its own. Throws DeviceError.
  static World* joined();

  const Network& network() const { return *network_; }

  /// Returns its ticket, which counts up. One for a GPU needs no `finish`.
  uint64_t begin(Call call);
  void finish(uint64_t ticket, const std::vector<Part>& results);

  /// A collective can't throw, as the other ranks would be left waiting.
  [[noreturn]] void end_job(const std::string& reason) const;

 private:
  World(std::unique_ptr<Network> network, double timeout_seconds);

  /// The caller holds the mutex.
  void advance();
  void advance_in_the_background();
  void leave(int status);

  const std::unique_ptr<Network> network_;
  const std::chrono::duration<double> timeout_;
  const int process_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  /// By ticket. Those from `next_` on are under way, and the last has `tickets_ - 1`.
  std::map<uint64_t, Transfer> transfers_;
  uint64_t next_ = 0, tickets_ = 0;
  /// Oldest first, so that each bucket of a step gets the memory that it had in the last.
  std::deque<std::vector<Block>> spare_;
};

}  // namespace mind::dist
