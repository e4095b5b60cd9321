#include "support/errand.h"

#include <unistd.h>

#include <csignal>
#include <system_error>
#include <tuple>
#include <utility>

#include "support/futex.h"

namespace mind::support {

Errand::Errand(std::function<void()> work) : work_(std::move(work)), process_(getpid()) {
  try {
    thread_ = std::make_unique<std::thread>(&Errand::serve, this);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the caller's thread will do
  }
}

Errand::~Errand() {
  if (!has_thread()) {
    std::ignore = thread_.release();  // it can be neither joined nor destroyed
    return;
  }
  while (!is_done()) sleep_while(state_, busy);
  enter(ending);
  thread_->join();
}

void Errand::start() { has_thread() ? enter(busy) : perform(); }

void Errand::wait() {
  while (!is_done()) sleep_while(state_, busy);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

bool Errand::has_thread() const { return thread_ && getpid() == process_; }

void Errand::serve() {
  block_signals();
  for (uint32_t state = state_; state != ending; state = state_) {
    if (state == idle) {
      sleep_while(state_, idle);
    } else {
      perform();
      enter(idle);
    }
  }
}

void Errand::perform() noexcept {
  try {
    work_();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void Errand::enter(uint32_t state) {
  state_ = state;
  wake_sleepers(state_);
}

void block_signals() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int kept : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, kept);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
}

}  // namespace mind::support
