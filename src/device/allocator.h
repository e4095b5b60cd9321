// Keeps released blocks for reuse, as fresh memory costs page faults on a host and a synchronisation on a GPU.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "device/device.h"
#include "device/segments.h"
#include "support/fork_safe_mutex.h"

namespace mind::device {

/// Thread-safe. Sizes are rounded up to a multiple of 64 bytes, or by less than an eighth if that is more.
///
/// A released block waits in a list for its size, and serves the next such request at once: a device does its work in
/// order, so whatever fills the block runs after whatever still reads it. A loop so meets the same addresses each time.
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
    /// Whether to acquire segments and divide them, for memory whose own allocator is slow. The lists are then merged
    /// into their segments before a new one is acquired.
    bool is_divisible = false;
  };

  explicit CachingAllocator(Memory memory);
  ~CachingAllocator() { trim(); }

  /// Throws LimitError.
  Address allocate(size_t bytes);
  /// `bytes` is what `allocate` was given.
  void release(Address address, size_t bytes) noexcept;
  /// Frees every cached block.
  void trim() noexcept;

 private:
  /// At most eight to each power of two.
  static constexpr size_t size_classes = 8 * 64;
  using FreeLists = std::array<std::vector<Address>, size_classes>;

  Address take_cached(size_t size_class);
  /// These three give 0 when memory has run out.
  Address acquire_whole(size_t bytes);
  Address acquire_part(size_t bytes);
  Address acquire_segment(size_t size, size_t bytes);
  /// The caller holds the mutex.
  void merge_cached();
  void trim_segments(Address released) noexcept;
  bool try_to_cache(Address address, size_t size_class) noexcept;

  const Memory memory_;
  /// In these first classes, the block that was released last is not in the list, and is passed on without a lock.
  /// Together such blocks take less than an eighth of the cache, and the lists have the rest.
  const size_t quick_classes_, most_listed_bytes_;
  std::array<std::atomic<Address>, size_classes> latest_{};

  support::ForkSafeMutex mutex_;
  FreeLists free_lists_;
  size_t cached_bytes_ = 0;
  Segments segments_;
};

}  // namespace mind::device
