// Keeps released blocks for reuse, as fresh memory costs page faults on a host and a synchronisation on a GPU.
#pragma once

#include <array>
#include <vector>

#include "device/device.h"
#include "support/fork_safe_mutex.h"

namespace mind::device {

/// Thread-safe. Sizes are rounded up to a multiple of 64 bytes, or by less than an eighth if that is more.
class CachingAllocator {
 public:
  struct Memory {
    /// The device's, for messages.
    std::string name;
    /// Greater requests fail at once: a system that overcommits would grant them, and kill the process later.
    size_t capacity_bytes = 0;
    size_t cache_bytes = 0;
    /// Gives 0 when memory has run out.
    std::function<Address(size_t bytes)> acquire;
    /// Must not throw.
    std::function<void(Address)> free;
  };

  explicit CachingAllocator(Memory memory) : memory_(std::move(memory)) {}
  ~CachingAllocator() { trim(); }

  /// Throws LimitError.
  Address allocate(size_t bytes);
  /// `bytes` is what `allocate` was given.
  void release(Address address, size_t bytes) noexcept;
  /// Frees every cached block.
  void trim() noexcept;

 private:
  /// A list for each size class: at most eight to each power of two.
  using FreeLists = std::array<std::vector<Address>, 8 * 64>;

  Address take_cached(size_t size_class);
  bool try_to_cache(Address address, size_t size_class) noexcept;

  const Memory memory_;
  support::ForkSafeMutex mutex_;
  FreeLists free_lists_;
  size_t cached_bytes_ = 0;
};

}  // namespace mind::device
