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

Address CachingAllocator::allocate(size_t bytes) {
  if (bytes <= memory_.capacity_bytes) {
    const size_t size_class = class_of(bytes);
    if (const Address address = take_cached(size_class)) return address;
    if (const Address address = memory_.acquire(bytes_of(size_class))) return address;
    trim();
    if (const Address address = memory_.acquire(bytes_of(size_class))) return address;
  }
  support::fail<LimitError>("out of memory: cannot allocate {} bytes on {}, which has {} in all", bytes, memory_.name,
                            memory_.capacity_bytes);
}

void CachingAllocator::release(Address address, size_t bytes) noexcept {
  if (address == 0) return;
  const size_t size_class = class_of(bytes);
  if (try_to_cache(address, size_class)) return;
  // A full cache starts afresh, or sizes that are no longer asked for would occupy it for good.
  if (bytes_of(size_class) <= memory_.cache_bytes) trim();
  if (!try_to_cache(address, size_class)) memory_.free(address);
}

void CachingAllocator::trim() noexcept {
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
  const std::lock_guard lock(mutex_);
  std::vector<Address>& list = free_lists_[size_class];
  if (list.empty()) return 0;
  const Address address = list.back();
  list.pop_back();
  cached_bytes_ -= bytes_of(size_class);
  return address;
}

bool CachingAllocator::try_to_cache(Address address, size_t size_class) noexcept {
  const std::lock_guard lock(mutex_);
  if (bytes_of(size_class) > memory_.cache_bytes - cached_bytes_) return false;
  try {
    free_lists_[size_class].push_back(address);
  } catch (const std::bad_alloc&) {
    return false;
  }
  cached_bytes_ += bytes_of(size_class);
  return true;
}

}  // namespace mind::device
