// Memory, threads and time, and cancelling.
#include "runtime/workloads.h"

using namespace mind;
using namespace checks;

TEST_CASE("limits: memory is checked before any kernel runs, and the runtime goes on") {
  for (const bool interpreted : {false, true}) {
    RuntimeConfig config = interpreted ? interpreter() : RuntimeConfig();
    config.max_memory_mb = 4;
    const Runtime runtime(config);
    const Tensor x = sample_f32({2048}, 1), total = sum(x * x).realize();
    const Stats before = runtime.stats();
    const Tensor outer = (x * total).unsqueeze(1) * x;
    CHECK_FAILS(outer.realize(), LimitError, "max_memory_mb = 4");
    CHECK_FAILS(sum(matmul(softmax(outer), matmul(outer, outer))).realize(), LimitError, "max_memory_mb = 4");
    CHECK(runtime.stats().kernels_launched == before.kernels_launched);
    CHECK(runtime.stats().bytes_in_use == before.bytes_in_use);
    CHECK(values(total - sum(x * x)) == exactly({0}));
    CHECK(runtime.stats().peak_bytes <= 4 << 20);
  }
}

TEST_CASE("limits: two runtimes side by side keep their own") {
  Runtime small = Runtime::detached({.max_memory_mb = 1}), large = Runtime::detached({.max_memory_mb = 64});
  const auto fits = [](Runtime& runtime) {
    const Runtime::Scope scope = runtime.enter();
    try {
      return arange(1 << 20, i32).realize()[5].item<int>() == 5;
    } catch (const LimitError&) {
      return false;
    }
  };
  std::jthread other([&] {
    for (int i = 0; i < 20; ++i) CHECK(fits(large));
  });
  for (int i = 0; i < 20; ++i) CHECK(!fits(small));
  other.join();
  CHECK(small.stats().peak_bytes <= 1 << 20);
  CHECK(large.stats().peak_bytes >= 4 << 20);
}

TEST_CASE("limits: an assignment that is beyond a limit is undone, and one that is not to blame stays") {
  const Runtime runtime({.max_memory_mb = 4});
  const Tensor x = sample_f32({2048}, 1), state = tensor({1.0, 2.0}), other = tensor({3.0});
  const Tensor outer = x.unsqueeze(1) * x;
  other.assign(other + 1);
  CHECK_FAILS(outer.realize(), LimitError, "max_memory_mb");
  CHECK(values(other) == exactly({4}));

  state.assign(state + sum(matmul(softmax(outer), matmul(outer, outer))));
  other.assign(other + 1);
  CHECK_FAILS(values(state), LimitError, "max_memory_mb");
  CHECK(all_values({state, other}) == exactly({1, 2, 4}));
}

TEST_CASE("limits: a single huge product stops between its shards") {
  constexpr int64_t side = 3072;
  for (const int threads : {1, 2}) {
    Runtime runtime({.max_threads = threads, .timeout_ms = 20, .device = "cpu"});
    const Tensor x = tensor(std::vector<float>(side * side, 1), {side, side});
    CHECK_FAILS(matmul(x, x).realize(), LimitError, "timeout_ms = 20");
    CHECK(values(x[7][7] + 1) == exactly({2}));
  }
}

TEST_CASE("limits: a product that is cancelled leaves most of its work undone") {
  constexpr int64_t rows = 8192, depth = 2048;
  const Runtime runtime({.max_threads = 1, .timeout_ms = 3'600'000, .device = "cpu"});
  const std::vector<float> elements(rows * depth, 1);
  const Tensor weights = ones({depth, depth}).realize();
  const auto multiply = jit([&](const Tensor& x) { return matmul(x, weights); }, {.dynamic = {{.max = rows}}});
  PreparedCall call = multiply.prepare(ones({1, depth}));
  call.set_extent("n", rows);
  std::vector<float> result(rows * depth, -1);
  call.start({elements}, {result});
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  call.cancel();
  CHECK_FAILS(call.wait(), CancelledError, "cancelled");
  CHECK(std::ranges::count(result, -1) > std::ssize(result) / 4);
}

TEST_CASE("limits: time runs out between launches") {
  const Runtime runtime({.timeout_ms = 5});
  const int64_t side = is_on_cpu() ? 512 : 4096;
  const Tensor result = [&] {
    const Runtime patient;
    return many_products(ones({side, side}).realize(), 200);
  }();
  CHECK_FAILS(result.realize(), LimitError, "timeout_ms = 5");
  CHECK(runtime.stats().kernels_launched < 200);
}

TEST_CASE("limits: the interpreter stops within a product") {
  const Tensor x = ones({2048, 2048}).to("cpu").realize();
  const Runtime runtime({.timeout_ms = 10, .device = "cpu", .cpu_backend = "interp"});
  CHECK_FAILS(matmul(x, x).realize(), LimitError, "timeout_ms = 10");
}

TEST_CASE("limits: an optimiser step that is cut short changes all its parameters or none") {
  // Makes at least `steps`, and sets that to how many it made.
  const auto train = [](bool traced, int& steps, int cancellations) {
    Runtime runtime({.seed = 3});
    const SmallNetwork network;
    optim::Adam optimizer(nn::parameters(network));
    const Tensor x = sample_f32({2048, 8}, 1);
    const auto eager = [&] { optimizer.step(mean(network(x) * network(x))); };
    const auto replayed = jit(eager);
    const auto step = [&] { traced ? replayed() : eager(); };
    step();
    step();
    std::jthread canceller([&, disturbs = cancellations > 0](const std::stop_token& token) {
      for (int pause = 0; disturbs && !token.stop_requested(); pause = (pause + 7) % 500) {
        std::this_thread::sleep_for(std::chrono::microseconds(pause));
        runtime.cancel();
      }
    });
    int done = 0;
    while (done < steps || cancellations > 0) {
      try {
        step();
        ++done;
      } catch (const CancelledError&) {
        if (--cancellations == 0) canceller = {};
      }
    }
    steps = done;
    return all_values({network.hidden.weight, network.hidden.bias, network.output.weight, optimizer.steps()});
  };
  for (const bool traced : {false, true}) {
    int steps = 20;
    const Values disturbed = train(traced, steps, 100);
    CHECK(train(traced, steps, 0) == disturbed);
  }
}

TEST_CASE("limits: a traced step that runs out of time in its update leaves its parameters as they were") {
  const int64_t side = is_on_cpu() ? 2048 : 8192;
  const Tensor first = ones({side, side}).realize(), second = ones({side, side}).realize(),
               x = ones({side, side}).realize();
  const Runtime runtime({.timeout_ms = 2});
  const auto step = jit([&] {
    first.assign(first + matmul(x, x));
    second.assign(second + matmul(x, x + 1));
  });
  CHECK_FAILS(step(), LimitError, "timeout_ms");
  const Runtime patient;
  CHECK(all_values({max(first), max(second)}) == exactly({1, 1}));
}

TEST_CASE("limits: a cancellation stops no work that begins after it") {
  Runtime runtime;
  runtime.cancel();
  CHECK(values(tensor({1.0, 2.0}) * 2) == exactly({2, 4}));
}

TEST_CASE("limits: bad ones are refused") {
  CHECK_FAILS(Runtime({.timeout_ms = -1}), Error, "negative");
  CHECK_FAILS(Runtime({.cache_mb = -1}), Error, "negative");
  CHECK_FAILS(Runtime({.use_dump = true}), Error, "use_dump needs a dump_dir");
}

TEST_CASE("polling: a tensor is ready once it has been computed") {
  const Tensor lazy = many_products(ones({256, 256}), 3);
  CHECK(!is_ready(lazy));
  lazy.realize();
  synchronize();
  while (!is_ready(lazy)) std::this_thread::yield();
  CHECK(launches_of([&] { CHECK(values(lazy).all[9] == 1); }) == 0);
  CHECK(is_ready(tensor(2.0)));
}
