#include "device/cpu/thread_pool.h"

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstring>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "device/registry.h"

namespace mind::device::cpu {
namespace {

using Body = std::function<void(int core_id, int core_count, void* scratch)>;

void run(int64_t shards, int threads, size_t scratch_bytes, const Body& body) {
  const uint64_t slots[] = {reinterpret_cast<uint64_t>(&body)};
  const auto entry = [](const void* arguments, int core_id, int core_count, void* scratch) {
    (*reinterpret_cast<const Body*>(*static_cast<const uint64_t*>(arguments)))(core_id, core_count, scratch);
  };
  run_shards(entry, scratch_bytes, {slots, shards, threads});
}

bool covers_once(int shards, int threads) {
  std::vector<int> visits(shards);
  run(shards, threads, 64, [&](int core_id, int core_count, void* scratch) {
    std::memset(scratch, 0, 64);
    for (int shard = core_id; shard < shards; shard += core_count) visits[shard] += core_count <= shards;
  });
  return std::ranges::count(visits, 1) == shards;
}

/// Each shard waits for all the others, so this returns only if each gets a thread of its own.
void run_together(int threads, size_t scratch_bytes, const Body& body) {
  std::atomic<int> arrived = 0;
  run(threads, threads, scratch_bytes, [&](int core_id, int core_count, void* scratch) {
    for (++arrived; arrived < core_count;) std::this_thread::yield();
    body(core_id, core_count, scratch);
  });
}

/// The exit status of a child that runs `body` and is killed if it hangs.
int in_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST_CASE("thread pool: every shard runs once") {
  for (int round = 0; round < 50; ++round) {
    for (const int threads : {1, 7, 2, 16, 3}) {
      for (const int shards : {1, 2, 5, 64, 1001}) REQUIRE(covers_once(shards, threads));
    }
  }
}

TEST_CASE("thread pool: a launch uses no more threads than it may") {
  for (int round = 0; round < 100; ++round) {
    REQUIRE(covers_once(100, 8));
    std::mutex mutex;
    std::set<std::thread::id> used;
    run(int64_t{1} << 40, 2, 0, [&](int, int, void*) {
      std::this_thread::yield();
      const std::lock_guard lock(mutex);
      used.insert(std::this_thread::get_id());
    });
    REQUIRE(used.size() <= 2);
  }
}

TEST_CASE("thread pool: sleeping workers wake, each with aligned scratch of its own") {
  for (const size_t bytes : {1, 100'000}) {
    std::vector<uintptr_t> blocks(4);
    run_together(4, bytes, [&](int core_id, int, void* scratch) {
      std::memset(scratch, 1, bytes);
      blocks[core_id] = reinterpret_cast<uintptr_t>(scratch);
    });
    CHECK(std::set(blocks.begin(), blocks.end()).size() == 4);
    for (const uintptr_t block : blocks) CHECK(block % 64 == 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST_CASE("thread pool: every thread rounds to nearest, whatever the caller does") {
  std::atomic<int> wrong = 0;
  std::fesetround(FE_UPWARD);
  for (const int threads : {1, 20}) {
    run_together(threads, 0, [&](int, int, void*) {
      volatile float one = 1, tiny = 1e-20f;
      wrong += one + tiny != 1;
    });
  }
  std::fesetround(FE_TONEAREST);
  CHECK(wrong == 0);
}

TEST_CASE("thread pool: a nested launch runs, and leaves the outer scratch alone") {
  std::atomic<int> wrong = 0;
  for (const int threads : {1, 3}) {
    run_together(threads, 64, [&](int, int, void* scratch) {
      *static_cast<int*>(scratch) = 42;
      wrong += !covers_once(10, 3) || *static_cast<int*>(scratch) != 42;
    });
  }
  CHECK(wrong == 0);
}

TEST_CASE("thread pool: host threads may launch at once") {
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> hosts;
  for (int host = 0; host < 4; ++host) {
    hosts.emplace_back([&] {
      for (int round = 0; round < 500; ++round) wrong += !covers_once(9, 3);
    });
  }
  hosts.clear();
  CHECK(wrong == 0);
}

TEST_CASE("fork: the child gets workers and memory, even if another thread was using them") {
  Device& cpu = find("cpu");
  const auto use_everything = [&] {
    find("cpu").release(cpu.allocate(100), 100);
    return covers_once(9, 3);
  };
  REQUIRE(use_everything());
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) use_everything();
  });
  for (int round = 0; round < 20; ++round) {
    REQUIRE(in_child([&] {
              std::atomic<int> shards = 0;
              run_together(3, 0, [&](int, int, void*) { ++shards; });
              return shards == 3 && use_everything();
            }) == 0);
  }
}

/// Destroyed after main returns and the main thread's locals are gone, with workers alive.
const struct LateUser {
  ~LateUser() {
    find("cpu").release(find("cpu").allocate(100), 100);
    if (!covers_once(9, 1) || !covers_once(9, 3)) _exit(1);
  }
} late_user;

}  // namespace
}  // namespace mind::device::cpu
