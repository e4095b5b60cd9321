#include "device/allocator.h"

#include <doctest/doctest.h>

#include <map>
#include <random>
#include <utility>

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

constexpr size_t megabyte = 1 << 20;

/// Its segments are neighbours, as a driver's may be.
struct DivisibleFixture {
  DivisibleFixture(size_t capacity, size_t cache) : capacity_bytes(capacity), cache_bytes(cache) {}

  Address acquire(size_t bytes) {
    if (held_bytes + bytes > capacity_bytes) return 0;
    held_bytes += segments[next] = bytes;
    return std::exchange(next, next + bytes);
  }
  void free(Address segment) {
    held_bytes -= segments.at(segment);
    segments.erase(segment);
  }
  bool is_in_a_segment(Address address, size_t bytes) const {
    const auto after = segments.upper_bound(address);
    return after != segments.begin() && address + bytes <= std::prev(after)->first + std::prev(after)->second;
  }

  size_t capacity_bytes, cache_bytes, held_bytes = 0;
  Address next = 4096;
  std::map<Address, size_t> segments;
  CachingAllocator allocator{{"fake", capacity_bytes, cache_bytes, [this](size_t bytes) { return acquire(bytes); },
                              [this](Address address) { free(address); }, true}};
};

TEST_CASE("allocator: a segment is split for smaller requests, and merged again for a large one") {
  DivisibleFixture fake(256 * megabyte, 256 * megabyte);
  const Address whole = fake.allocator.allocate(16 * megabyte);
  fake.allocator.release(whole, 16 * megabyte);
  for (size_t i = 0; i < 4; ++i) CHECK(fake.allocator.allocate(4 * megabyte) == whole + i * 4 * megabyte);
  for (const size_t i : {0, 2, 3, 1}) fake.allocator.release(whole + i * 4 * megabyte, 4 * megabyte);
  CHECK(fake.allocator.allocate(16 * megabyte) == whole);
  CHECK(fake.held_bytes == 16 * megabyte);
}

TEST_CASE("allocator: small blocks share a segment, and keep no large one from being freed") {
  DivisibleFixture fake(64 * megabyte, 64 * megabyte);
  fake.allocator.release(fake.allocator.allocate(40 * megabyte), 40 * megabyte);
  for (int i = 0; i < 1000; ++i) fake.allocator.allocate(100);
  CHECK(fake.held_bytes == 42 * megabyte);
  CHECK(fake.allocator.allocate(60 * megabyte) != 0);
  CHECK_THROWS_AS(fake.allocator.allocate(4 * megabyte), LimitError);
}

TEST_CASE("allocator: any hole serves before memory is reported to have run out") {
  DivisibleFixture fake(32 * megabyte, 32 * megabyte);
  fake.allocator.release(fake.allocator.allocate(32 * megabyte), 32 * megabyte);
  const Address half = fake.allocator.allocate(16 * megabyte);
  CHECK(fake.allocator.allocate(1) == half + 16 * megabyte);
}

TEST_CASE("allocator: random blocks never overlap or cross segments, and all memory comes back") {
  DivisibleFixture fake(2048 * megabyte, 64 * megabyte);
  std::mt19937 random(1);
  std::map<Address, size_t> live;
  for (int turn = 0; turn < 20'000; ++turn) {
    if (random() % 100 < live.size()) {
      const auto block = std::next(live.begin(), random() % live.size());
      REQUIRE(fake.is_in_a_segment(block->first, block->second));
      fake.allocator.release(block->first, block->second);
      live.erase(block);
      continue;
    }
    const size_t most = size_t{1} << random() % 25, bytes = 1 + random() % most;
    const Address address = fake.allocator.allocate(bytes);
    const auto after = live.lower_bound(address);
    REQUIRE((address % 512 == 0 && fake.is_in_a_segment(address, bytes)));
    REQUIRE((after == live.end() || address + bytes <= after->first));
    REQUIRE((after == live.begin() || std::prev(after)->first + std::prev(after)->second <= address));
    live[address] = bytes;
  }
  CHECK(fake.held_bytes <= 512 * megabyte);
  for (const auto& [address, bytes] : live) fake.allocator.release(address, bytes);
  fake.allocator.trim();
  CHECK(fake.held_bytes == 0);
}

}  // namespace
}  // namespace mind::device
