#include "device/allocator.h"

#include <algorithm>
#include <bit>

#include "mind/error.h"
#include "support/format.h"

namespace mind::device {
namespace {

// A size class is a tiny float that counts granules: an exponent, and three bits of mantissa.
constexpr size_t granule = 64;
constexpr int mantissa_bits = 3;

size_t class_of(size_t bytes) {
  const size_t last = (std::max<size_t>(bytes, 1) - 1) / granule;
  const size_t exponent = std::bit_width(last >> (mantissa_bits + 1));
  return (exponent << mantissa_bits) + (last >> exponent);
}

size_t bytes_of(size_t size_class) {
  const size_t exponent = std::max<size_t>(size_class >> mantissa_bits, 1) - 1;
  return ((size_class - (exponent << mantissa_bits) + 1) << exponent) * granule;
}

}  // namespace

CachingAllocator::CachingAllocator(Memory memory)
    : memory_(std::move(memory)),
      quick_classes_(class_of(memory_.cache_bytes / 128)),
      most_listed_bytes_(memory_.cache_bytes - memory_.cache_bytes / 8) {}

Address CachingAllocator::allocate(size_t bytes) {
  if (bytes <= memory_.capacity_bytes) {
    const size_t size_class = class_of(bytes);
    if (const Address address = take_cached(size_class)) return address;
    const size_t rounded = bytes_of(size_class);
    if (const Address address = memory_.is_divisible ? acquire_part(rounded) : acquire_whole(rounded)) return address;
  }
  support::fail<LimitError>("out of memory: cannot allocate {} bytes on {}, which has {} in all", bytes, memory_.name,
                            memory_.capacity_bytes);
}

void CachingAllocator::release(Address address, size_t bytes) noexcept {
  if (address == 0) return;
  const size_t size_class = class_of(bytes);
  if (size_class < quick_classes_) address = latest_[size_class].exchange(address);
  if (address == 0 || try_to_cache(address, size_class)) return;
  // A full cache starts afresh, or sizes that are no longer asked for would occupy it for good.
  if (memory_.is_divisible) return trim_segments(address);
  if (bytes_of(size_class) <= most_listed_bytes_) trim();
  if (!try_to_cache(address, size_class)) memory_.free(address);
}

void CachingAllocator::trim() noexcept {
  if (memory_.is_divisible) return trim_segments(0);
  for (std::atomic<Address>& latest : std::span(latest_).first(quick_classes_)) {
    if (const Address address = latest.exchange(0)) memory_.free(address);
  }
  FreeLists evicted;
  {
    const std::lock_guard lock(mutex_);
    evicted.swap(free_lists_);
    cached_bytes_ = 0;
  }
  for (const std::vector<Address>& list : evicted) {
    for (const Address address : list) memory_.free(address);
  }
}

Address CachingAllocator::take_cached(size_t size_class) {
  if (const Address address = latest_[size_class].exchange(0)) return address;
  const std::lock_guard lock(mutex_);
  std::vector<Address>& list = free_lists_[size_class];
  if (list.empty()) return 0;
  const Address address = list.back();
  list.pop_back();
  cached_bytes_ -= bytes_of(size_class);
  return address;
}

Address CachingAllocator::acquire_whole(size_t bytes) {
  if (const Address address = memory_.acquire(bytes)) return address;
  trim();
  return memory_.acquire(bytes);
}

Address CachingAllocator::acquire_part(size_t bytes) {
  std::unique_lock lock(mutex_);
  if (const Address address = segments_.take(bytes, false)) return address;
  merge_cached();
  if (const Address address = segments_.take(bytes, false)) return address;
  const bool holds_too_much = segments_.free_bytes() > memory_.cache_bytes;
  lock.unlock();
  if (holds_too_much) trim();
  if (const Address address = acquire_segment(Segments::segment_for(bytes), bytes)) return address;
  trim();
  if (const Address address = acquire_segment(Segments::segment_for(bytes), bytes)) return address;
  lock.lock();
  return segments_.take(bytes, true);
}

Address CachingAllocator::acquire_segment(size_t size, size_t bytes) {
  const Address segment = memory_.acquire(size);
  const std::lock_guard lock(mutex_);
  if (segment != 0) segments_.add(segment, size, bytes);
  return segment;
}

void CachingAllocator::merge_cached() {
  for (std::atomic<Address>& latest : std::span(latest_).first(quick_classes_)) {
    if (const Address address = latest != 0 ? latest.exchange(0) : 0) segments_.give_back(address);
  }
  for (size_t size_class = 0; cached_bytes_ > 0; ++size_class) {
    for (std::vector<Address>& list = free_lists_[size_class]; !list.empty();) {
      const Address address = list.back();
      list.pop_back();
      cached_bytes_ -= bytes_of(size_class);
      segments_.give_back(address);
    }
  }
}

void CachingAllocator::trim_segments(Address released) noexcept try {
  std::unique_lock lock(mutex_);
  if (released != 0) segments_.give_back(released);
  merge_cached();
  const std::vector<Address> idle = segments_.remove_idle();
  lock.unlock();
  for (const Address segment : idle) memory_.free(segment);
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a block is lost, and the books stay right
}

bool CachingAllocator::try_to_cache(Address address, size_t size_class) noexcept {
  const std::lock_guard lock(mutex_);
  if (bytes_of(size_class) > most_listed_bytes_ - cached_bytes_) return false;
  try {
    free_lists_[size_class].push_back(address);
  } catch (const std::bad_alloc&) {
    return false;
  }
  cached_bytes_ += bytes_of(size_class);
  return true;
}

}  // namespace mind::device
