#include "dist/world.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "support/environment.h"
#include "support/format.h"

namespace mind::dist {
namespace {

using namespace std::chrono_literals;

/// Each look takes the core from a kernel. One who waits spins at first, and then looks as seldom.
constexpr auto between_looks = 100us, spinning = 5000us;
constexpr size_t most_spare_blocks = (128 << 20) / sizeof(Block);

double timeout_seconds() {
  const std::string text = support::environment("MIND_DIST_TIMEOUT_S").value_or("600");
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end != '\0' || !(seconds >= 0))
    support::fail<DeviceError>("MIND_DIST_TIMEOUT_S is '{}'; it takes seconds, or 0 for no limit", text);
  return seconds;
}

void flush_output() {
  std::cout.flush();
  (void)std::fflush(nullptr);
}

}  // namespace

World* World::joined() {
  static World* const world = []() -> World* {
    const double timeout = timeout_seconds();
    std::unique_ptr<Network> network = connect();
    return network ? new World(std::move(network), timeout) : nullptr;
  }();
  return world;
}

World::World(std::unique_ptr<Network> network, double timeout_seconds)
    : network_(std::move(network)), timeout_(timeout_seconds), process_(getpid()) {
  if (network_->allows_a_thread) std::thread(&World::advance_in_the_background, this).detach();
  on_exit([](int status, void* world) { static_cast<World*>(world)->leave(status); }, this);
}

uint64_t World::begin(Call call) {
  if (getpid() != process_) throw DeviceError("a process that was forked is no rank");
  const std::lock_guard lock(mutex_);
  std::vector<Block> memory;
  if (!spare_.empty() && !call.is_on_gpu) {
    memory = std::move(spare_.front());
    spare_.pop_front();
  }
  transfers_.emplace(tickets_, Transfer(std::move(call), *network_, std::move(memory)));
  ++tickets_;
  advance();
  if (next_ < tickets_) has_work_.notify_one();
  return tickets_ - 1;
}

void World::finish(uint64_t ticket, const std::vector<Part>& results) {
  const std::lock_guard lock(mutex_);
  const auto start = std::chrono::steady_clock::now();
  for (advance(); next_ <= ticket; advance()) {
    const bool is_idle =
        transfers_.at(next_).is_waiting_for_ranks() && std::chrono::steady_clock::now() - start > spinning;
    if (is_idle) std::this_thread::sleep_for(between_looks);
  }
  std::vector<Block> memory = transfers_.extract(ticket).mapped().deliver(results);
  if (memory.size() <= most_spare_blocks) spare_.push_back(std::move(memory));
}

void World::advance() try {
  for (; next_ < tickets_; ++next_) {
    Transfer& transfer = transfers_.at(next_);
    if (!transfer.advance()) {
      // A rank that has finished waits for the others as long as they work.
      const bool is_late = timeout_ > 0s && std::chrono::steady_clock::now() - transfer.start() > timeout_;
      if (!is_late || transfer.call().kind == Kind::exit) return;
      end_job(support::text(
          "another rank is dead or stuck: rank {} has waited {} s at {}; MIND_DIST_TIMEOUT_S sets the limit",
          network_->rank, timeout_.count(), transfer.call().description()));
    }
    if (transfer.call().is_on_gpu) transfers_.erase(next_);
  }
} catch (const Error& disagreement) {
  // All ranks have found it, and one message is enough.
  if (network_->rank != 0) std::this_thread::sleep_for(2s);
  end_job(disagreement.what());
}

void World::advance_in_the_background() {
  for (std::unique_lock lock(mutex_);;) {
    has_work_.wait(lock, [this] { return next_ < tickets_; });
    lock.unlock();
    std::this_thread::sleep_for(between_looks);
    lock.lock();
    advance();
  }
}

/// Ending is a collective too, so that a rank which still expects another learns of it.
void World::leave(int status) {
  if (getpid() != process_ || !network_->is_open()) return;
  flush_output();
  if (status == 0) finish(begin({{Kind::exit}}), {});
  const std::lock_guard lock(mutex_);
  status == 0 || network_->size == 1 ? network_->close() : network_->abort(status);
}

void World::end_job(const std::string& reason) const {
  flush_output();
  std::cerr << "mind: " + reason + "\n";
  network_->abort(1);
  std::_Exit(1);
}

}  // namespace mind::dist
