// Many threads at once. ThreadSanitizer runs these.
#include <array>
#include <barrier>

#include "runtime/workloads.h"
#include "support/file.h"

using namespace mind;
using namespace checks;

namespace {

constexpr int thread_count = 4;

void on_threads(Runtime& runtime, const std::function<void(int thread)>& work) {
  std::barrier start(thread_count);
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (int thread = 0; thread < thread_count; ++thread) {
    threads.emplace_back([&, thread] {
      const Runtime::Scope scope = runtime.enter();
      start.arrive_and_wait();
      CHECK_NOTHROW(work(thread));
    });
  }
}

}  // namespace

TEST_CASE("threads: they share lazy weights, a traced function and a program") {
  const support::TemporaryDirectory cache;
  Runtime runtime({.max_threads = 2, .cache_dir = cache.path()});
  const Tensor weight = param(full({96, 96}, 0.5));
  const auto forward = [&](const Tensor& x) { return matmul(x, weight.transpose(0, 1)); };
  const auto traced = jit(forward, {.dynamic = {{.max = 128}}});
  const TensorProgram program(forward, {{"x", f32, {"batch", 96}}}, {.bounds = {{"batch", 128}}});
  on_threads(runtime, [&](int thread) {
    const int64_t rows = 32 * int64_t{thread + 1};
    const Tensor x = tensor(std::vector<float>(rows * 96, static_cast<float>(thread)), {rows, 96});
    const Values expected = exactly(std::vector<double>(rows * 96, 48 * thread));
    for (int round = 0; round < 10; ++round) {
      CHECK(values(traced(x)) == expected);
      CHECK(values(program({x})[0]) == expected);
    }
  });
}

TEST_CASE("threads: each takes gradients of shared parameters, and draws numbers of its own") {
  Runtime runtime;
  const Tensor weight = param(tensor({1.0, 2.0})), shared = weight * weight;
  std::array<Values, thread_count> draws;
  on_threads(runtime, [&](int thread) {
    const NameScope scope("thread");
    CHECK(nn::state_dict(std::vector{weight}).size() == 1);
    for (int round = 0; round < 5; ++round)
      CHECK(values(grad(sum(shared * thread), weight)) == exactly({2.0 * thread, 4.0 * thread}));
    draws.at(thread) = values(rand({2}));
  });
  for (const Values& draw : draws) CHECK(std::ranges::count(draws, draw) == 1);
}

TEST_CASE("threads: calls that assign one captured tensor lose no update") {
  Runtime runtime;
  const Tensor total = zeros({4}).realize(), one = ones({4}).realize();
  const auto add = jit([&](const Tensor& x) { total.assign(total + x); });
  on_threads(runtime, [&](int) {
    add.warm_up(one);
    for (int round = 0; round < 100; ++round) add(one);
  });
  CHECK(values(total) == exactly(std::vector<double>(4, 100 * thread_count)));
}

TEST_CASE("threads: each has a prepared call of one function") {
  Runtime runtime({.max_threads = 2, .device = "cpu"});
  const auto function = jit([](const Tensor& x) { return sqrt(x); });
  const Tensor example = zeros({1 << 17});
  on_threads(runtime, [&](int thread) {
    PreparedCall call = function.prepare(example);
    std::vector<float> x(1 << 17, static_cast<float>(thread * thread)), y(1 << 17);
    for (int round = 0; round < 20; ++round) {
      round % 2 == 0 ? call({x}, {y}) : call.start({x}, {y});
      call.wait();
      CHECK(std::exchange(y.back(), -1) == static_cast<float>(thread));
    }
  });
}

TEST_CASE("threads: one trims, reads the records and cancels, while others work") {
  const support::TemporaryDirectory cache;
  Runtime runtime(
      {.max_memory_mb = 64, .timeout_ms = 600'000, .profile = true, .cache_dir = cache.path(), .trace = true});
  const auto traced = jit([](const Tensor& x) { return x + 1; });
  const Tensor x = tensor({1.0, 2.0});
  CHECK(all_values({traced(x), x * x}) == exactly({2, 3, 1, 4}));
  std::atomic<int> chores = 0;
  const Repeating meddling([&] {
    runtime.trim_disk_cache(1);
    CHECK(runtime.profile().size() + runtime.execution_trace().devices.size() <= 3);
    if (++chores % 8 != 0 || chores > 40) return;
    runtime.trim_memory();
    runtime.clear_records();
    traced.forget_traces();
    runtime.cancel();
  });
  on_threads(runtime, [&](int) {
    for (int done = 0; done < 10 || chores <= 40;) {
      try {
        CHECK(all_values({traced(x), x * x}) == exactly({2, 3, 1, 4}));
        ++done;
      } catch (const CancelledError&) {  // NOLINT(bugprone-empty-catch): it tries again
      }
    }
  });
}
