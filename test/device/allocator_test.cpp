#include "device/allocator.h"

#include <doctest/doctest.h>

#include <map>

#include "mind/error.h"

namespace mind::device {
namespace {

/// Hands out numbers in place of memory.
struct Fixture {
  Fixture(size_t capacity, size_t cache) : capacity_bytes(capacity), cache_bytes(cache) {}

  Address acquire(size_t bytes) {
    if (held_bytes() + bytes > capacity_bytes) return 0;
    blocks[++acquired] = bytes;
    return acquired;
  }
  size_t held_bytes() const {
    size_t total = 0;
    for (const auto& [address, bytes] : blocks) total += bytes;
    return total;
  }

  size_t capacity_bytes, cache_bytes;
  Address acquired = 0;
  std::map<Address, size_t> blocks;
  CachingAllocator allocator{{"fake", capacity_bytes, cache_bytes, [this](size_t bytes) { return acquire(bytes); },
                              [this](Address address) { CHECK(blocks.erase(address) == 1); }}};
};

TEST_CASE("allocator: a block is long enough, and wastes little") {
  Fixture fake(size_t{1} << 50, 0);
  for (size_t base = 1; base < size_t{1} << 48; base += base / 16 + 1) {
    for (const size_t bytes : {base - 1, base, base * 64, base * 64 + 1}) {
      if (bytes > fake.capacity_bytes / 2) continue;
      const Address address = fake.allocator.allocate(bytes);
      const size_t given = fake.blocks.at(address);
      CHECK((given >= std::max<size_t>(bytes, 64) && given <= bytes + std::max<size_t>(bytes / 8, 64)));
      fake.allocator.release(address, bytes);
    }
  }
}

TEST_CASE("allocator: a released block serves the next request of its class") {
  Fixture fake(1 << 20, 1 << 20);
  const Address first = fake.allocator.allocate(1000);
  fake.allocator.release(first, 1000);
  CHECK(fake.allocator.allocate(2000) != first);
  CHECK(fake.allocator.allocate(1020) == first);
  CHECK(fake.allocator.allocate(1020) != first);
}

TEST_CASE("allocator: the cache is bounded, and follows the sizes in use") {
  Fixture fake(1 << 20, 8192);
  for (size_t bytes = 64; bytes < 20'000; bytes += 64) {
    fake.allocator.release(fake.allocator.allocate(bytes), bytes);
    CHECK(fake.held_bytes() <= 8192);
  }
  const Address address = fake.allocator.allocate(4096);
  fake.allocator.release(address, 4096);
  CHECK(fake.allocator.allocate(4096) == address);
}

TEST_CASE("allocator: it empties its cache before it gives up") {
  Fixture fake(4096, 4096);
  fake.allocator.release(fake.allocator.allocate(2048), 2048);
  const Address whole = fake.allocator.allocate(4096);
  CHECK_THROWS_AS(fake.allocator.allocate(1), LimitError);
  CHECK_THROWS_AS(fake.allocator.allocate(SIZE_MAX), LimitError);
  fake.allocator.release(whole, 4096);
  CHECK(fake.allocator.allocate(1) != 0);
}

}  // namespace
}  // namespace mind::device
