// Consecutive kernels of a plan, between which the host has nothing to decide, replayed as a graph of launches.
#pragma once

#include <atomic>
#include <optional>

#include "device/launch_graph.h"
#include "jit/hazards.h"

namespace mind::exec {

/// Thread-safe.
class Stretch {
 public:
  struct Member {
    const device::Kernel* kernel;
    size_t slot_count;
    Footprint footprint;
  };
  /// Sets the slots of the member at this position, and returns its shards: 0 if it has nothing to do.
  using Fill = std::function<int64_t(size_t member, std::span<uint64_t> slots)>;

  /// Finding dependencies is quadratic, and the GPU starts on no kernel until the host has updated them all.
  static constexpr size_t most_members = 1024;

  Stretch(device::Device& device, std::vector<Member> members);

  /// One with a graph of its own.
  std::unique_ptr<Stretch> twin() const { return std::make_unique<Stretch>(device_, members_); }
  /// From now on it records no graph, and so allocates nothing.
  void freeze() { is_frozen_ = true; }

  size_t size() const { return members_.size(); }
  /// Returns how many kernels it launched, or nothing if the caller has to launch them one by one: when recording has
  /// not yet come to be worth its cost, or another thread is using the graph.
  std::optional<size_t> launch(const Fill& fill, device::Channel* channel);

 private:
  static constexpr uint64_t least_patience = 2;
  /// A graph that lasts this long has paid for recording the next.
  static constexpr uint64_t replays_that_pay = 64;

  /// For each member, its shards and then its slots.
  using Words = std::vector<uint64_t>;

  std::span<uint64_t> words_of(Words& words, size_t member) const;
  device::Launch wanted_launch(size_t member);
  bool is_worth_recording();
  void record();
  /// False if the graph cannot follow.
  bool update();

  device::Device& device_;
  const std::vector<Member> members_;
  std::vector<size_t> offsets_;

  /// A lock that nobody waits for.
  struct Turn {
    bool try_lock() { return !is_taken.exchange(true, std::memory_order_acquire); }
    void unlock() { is_taken.store(false, std::memory_order_release); }
    std::atomic<bool> is_taken = false;
  } turn_;
  std::unique_ptr<device::LaunchGraph> graph_;
  Words wanted_, recorded_;
  /// The members with something to do: in this run, in the one before, and in the graph.
  std::vector<size_t> busy_, busy_before_, nodes_;
  /// How many runs in a row have had the same busy members, and how many it takes to record them.
  uint64_t streak_ = 0, patience_ = least_patience;
  uint64_t replays_ = 0;
  bool is_frozen_ = false;
};

/// For each step of a plan, the stretch that begins there, or null.
using Stretches = std::vector<std::unique_ptr<Stretch>>;

}  // namespace mind::exec
