#include "support/fork_safe_mutex.h"

#include <pthread.h>

#include <thread>
#include <vector>

namespace mind::support {
namespace {

class Roster {
 public:
  /// Never destroyed, as mutexes may be until the process ends.
  static Roster& instance() {
    static Roster& roster = *new Roster;
    return roster;
  }

  void add(std::mutex* member) {
    const std::lock_guard lock(mutex_);
    members_.push_back(member);
  }

  void remove(std::mutex* member) {
    const std::lock_guard lock(mutex_);
    std::erase(members_, member);
  }

 private:
  Roster() {
    const auto unlock_all = [] { instance().unlock_first(instance().members_.size()); };
    pthread_atfork([] { instance().lock_all(); }, unlock_all, unlock_all);
  }

  /// Backs off rather than waits, so that the members may nest in any order.
  void lock_all() {
    while (true) {
      mutex_.lock();
      size_t held = 0;
      while (held < members_.size() && members_[held]->try_lock()) ++held;
      if (held == members_.size()) return;
      unlock_first(held);
      std::this_thread::yield();
    }
  }

  void unlock_first(size_t count) {
    while (count > 0) members_[--count]->unlock();
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::vector<std::mutex*> members_;
};

}  // namespace

ForkSafeMutex::ForkSafeMutex() { Roster::instance().add(this); }
ForkSafeMutex::~ForkSafeMutex() { Roster::instance().remove(this); }

}  // namespace mind::support
