// Warming up, forbidding traces, and calls in the caller's buffers.
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "runtime/hooks.h"
#include "runtime/workloads.h"

using namespace mind;
using namespace checks;

namespace {

/// Memory of the default device, as a host would have it. It borrows that of a tensor that nothing else reads.
class DeviceArray {
 public:
  explicit DeviceArray(const Tensor& initial)
      : tensor_(initial.clone().realize()),
        memory_(data_ptr(tensor_)),
        bytes_(tensor_.numel() * element_size(tensor_.dtype())) {}

  InputBuffer in() const { return {memory_.get(), bytes_}; }
  OutputBuffer out() const { return {const_cast<void*>(memory_.get()), bytes_}; }
  Values contents() const {
    return values(from_blob(memory_.get(), tensor_.shape(), tensor_.dtype(), {.device = tensor_.device()}));
  }

 private:
  Tensor tensor_;
  std::shared_ptr<const void> memory_;
  size_t bytes_;
};

DeviceArray room_for(const Shape& shape) { return DeviceArray(sample_f32(shape, 99) + 1); }

}  // namespace

BACKEND_TEST("warm_up: it traces, and has no effect") {
  int traces = 0;
  const Tensor total = zeros({3}).realize();
  const auto step = jit([&](const Tensor& x) {
    ++traces;
    total.assign(total + x);
    return rand({2});
  });
  manual_seed(5);
  const Values first_draw = values(rand({2}));
  manual_seed(5);
  const Tensor x = ones({3}).realize();
  step.warm_up(x);
  CHECK(values(total) == exactly({0, 0, 0}));
  step.forbid_tracing();
  const uint64_t compiled = stats().kernels_compiled;
  CHECK(values(step(x)) == first_draw);
  CHECK((traces == 1 && stats().kernels_compiled == compiled));
  CHECK(values(total) == exactly({1, 1, 1}));
}

BACKEND_TEST("forbid_tracing: a new signature throws until it is warmed up") {
  const auto scale = jit([](const auto& x, auto factor) { return x * factor; });
  scale.warm_up(ones({2}), 3);
  scale.forbid_tracing();
  CHECK(values(scale(ones({2}), 3)) == exactly({3, 3}));
  CHECK_FAILS(scale(ones({4}), 3), TraceError, "tracing is forbidden, and no trace suits this call with (f32[4])");
  CHECK_FAILS(scale(ones({2}), 4), TraceError, "forbidden");
  scale.warm_up(ones({2}), 4);
  CHECK(values(scale(ones({2}), 4)) == exactly({4, 4}));
  scale.forget_traces();
  CHECK_FAILS(scale(ones({2}), 4), TraceError, "forbidden");
  scale.forbid_tracing(false);
  CHECK(values(scale(ones({1}), 5)) == exactly({5}));
}

BACKEND_TEST("prepared: it gives what a call does, in any buffers, for any kind of result") {
  const SmallNetwork network;
  const auto function = jit([&](const Tensor& x, const Tensor& unused, const Tensor& factor) {
    const Tensor y = cond(sum(x) > 0, [&] { return network(x) * factor; }, [&] { return -network(x); });
    return std::tuple(y, x, y, network.output.bias, zeros_like(unused));
  });
  const Tensor example = zeros({5, 8});
  PreparedCall call = function.prepare(example, example, 0.0);
  CHECK((call.input_bytes(2) == 4 && call.output_bytes(0) == 80 && call.output_shape(3) == Shape{4}));
  for (int seed = 0; seed < 4; ++seed) {
    const Tensor x = sample_f32({5, 8}, seed) + (seed % 2 == 0 ? 1 : -1), factor = tensor(seed + 0.5);
    const DeviceArray input(x), scalar(factor);
    const std::array results{room_for({5, 4}), room_for({5, 8}), room_for({5, 4}), room_for({4}), room_for({5, 8})};
    std::vector<OutputBuffer> outputs;
    for (const DeviceArray& result : results) outputs.push_back(result.out());
    call({input.in(), input.in(), scalar.in()}, outputs);
    const auto [y, same, again, bias, nothing] = function(x, example, factor);
    const std::array expected{y, same, again, bias, nothing};
    for (size_t i = 0; i < results.size(); ++i) CHECK(results.at(i).contents() == values(expected.at(i)));
  }
}

BACKEND_TEST("prepared: its state is its own, until it is stored or loaded") {
  const Tensor total = zeros({2}).realize(), turning = tensor({1.0, 2.0}), last = zeros({2}),
               weight = ones({2, 2}).realize();
  const auto step = jit([&](const Tensor& x) {
    total.assign(total + matmul(x, weight));
    turning.assign(turning.flip(0));
    last.assign(x);
    return total * turning;
  });
  PreparedCall call = step.prepare(ones({2}));
  call.store_captures();
  CHECK(all_values({total, turning, last}) == exactly({0, 0, 1, 2, 0, 0}));
  const DeviceArray x(tensor({1.0, 2.0})), y = room_for({2});
  weight.assign(weight * 2);
  for (int i = 0; i < 3; ++i) call({x.in()}, {y.out()});
  CHECK(y.contents() == exactly({18, 9}));
  CHECK(values(total) == exactly({0, 0}));
  call.store_captures();
  CHECK(all_values({total, turning, last}) == exactly({9, 9, 2, 1, 1, 2}));
  total.assign(tensor({100.0, 100.0}));
  call.load_captures();
  call({x.in()}, {y.out()});
  CHECK(y.contents() == exactly({106, 212}));
  nn::to(weight, f16);
  CHECK_FAILS(call.load_captures(), TraceError, "prepare again");
}

BACKEND_TEST("prepared: packed weights follow load_captures") {
  const Tensor weight = sample_f32({96, 96}, 1), x = sample_f32({64, 96}, 2);
  const auto function = jit([&](const Tensor& input) { return matmul(input, weight.transpose(0, 1)); });
  PreparedCall call = function.prepare(x);
  const DeviceArray input(x), y = room_for({64, 96});
  weight.assign(weight * 3);
  call.load_captures();
  call({input.in()}, {y.out()});
  CHECK(y.contents() == values(function(x)));
}

BACKEND_TEST("prepared: dynamic extents, random numbers and bad indices") {
  const Tensor table = arange(10, f32).realize();
  const auto function = jit(
      [&](const Tensor& ids, const Dim& at) { return gather(table, 0, ids) + table.slice(0, at, at + 1) + rand({1}); },
      {.dynamic = {{.max = 4}}, .dynamic_dims = {{.max = 9, .name = "at"}}});
  PreparedCall call = function.prepare(tensor({0, 0}), 0);
  const DeviceArray ids(tensor({3, 1, 2, 77})), y(zeros({4}));
  call.set_extent("n", 3);
  call.set_extent("at", 5);
  manual_seed(1);
  for (int i = 0; i < 2; ++i) call({ids.in()}, {y.out()});
  manual_seed(1);
  function(tensor({3, 1, 2}), 5);
  CHECK(y.contents() == all_values({function(tensor({3, 1, 2}), 5), zeros({1})}));
  call.set_extent("n", 4);
  CHECK_FAILS(call({ids.in()}, {y.out()}), IndexError, "gather");
  call.set_extent("n", 1);
  CHECK_NOTHROW(call({ids.in()}, {y.out()}));
  CHECK_FAILS(call.set_extent("n", 5), ShapeError, "outside its bounds 1 to 4");
  CHECK_FAILS(call.set_extent("m", 1), Error, "no dynamic extent is named 'm'");
}

TEST_CASE("prepared: a program keeps its bounded axes dynamic") {
  const TensorProgram program([](const Tensor& x) { return sum(x, 1); }, {{"x", f32, {"batch", "width"}}},
                              {.bounds = {{"batch", 8}}});
  PreparedCall call = program.prepare({zeros({1, 2})});
  call.set_extent("batch", 2);
  const DeviceArray x(tensor({1.0, 2.0, 3.0, 4.0})), y = room_for({2});
  call({x.in()}, {y.out()});
  CHECK(y.contents() == exactly({3, 7}));
  CHECK_FAILS(program.prepare({zeros({2})}), ShapeError, "x");
}

TEST_CASE("prepared: what it refuses") {
  const Runtime runtime({.device = "cpu"});
  CHECK_FAILS(jit([](const Tensor& x) { x.assign(x + 1); }).prepare(ones({2})), TraceError, "assigns its argument 0");
  CHECK_FAILS(jit([](const Tensor&) {}).prepare(ones({2})), TraceError, "returns no tensor");
  const auto twice = jit([](const Tensor& x) { return x * 2; }, {.dynamic = {{.max = 4, .min = 0}}});
  CHECK_FAILS(twice.prepare(ones({0})), ShapeError, "is 0 in the examples");

  PreparedCall call = jit([](const Tensor& x) { return x * 2; }).prepare(ones({2}));
  std::array<float, 2> x{1, 2}, y{};
  std::array<float, 3> longer{};
  std::array<int32_t, 2> integers{};
  CHECK_FAILS(call({x, x}, {y}), Error, "2 buffers for 1 inputs");
  CHECK_FAILS(call({x}, {}), Error, "0 buffers for 1 outputs");
  CHECK_FAILS(call({longer}, {y}), ShapeError, "input 0 takes 8 bytes, but its buffer has 12");
  CHECK_FAILS(call({x}, {{y.data(), 4}}), ShapeError, "output 0 takes 8 bytes");
  CHECK_FAILS(call({integers}, {y}), DTypeError, "is f32, but its buffer holds i32");
  CHECK_FAILS(call({{nullptr, 8}}, {y}), Error, "null");
  CHECK_FAILS(call({{reinterpret_cast<char*>(longer.data()) + 1, 8}}, {y}), Error, "aligned to 4");
  CHECK_FAILS(call({{longer.data(), 8}}, {{longer.data() + 1, 8}}), Error, "overlaps");
  CHECK_FAILS(call.use_stream(nullptr), DeviceError, "no streams");
  CHECK_FAILS(call.output_bytes(1), IndexError, "no output 1");
  PreparedCall moved = std::move(call);
  CHECK_FAILS(call.wait(), Error, "moved from");  // NOLINT(bugprone-use-after-move, clang-analyzer-*)
  moved({x}, {y});
  CHECK(y == std::array<float, 2>{2, 4});
}

TEST_CASE("prepared: a call allocates nothing and takes no lock, on any thread") {
  const Runtime runtime({.max_threads = 3, .debug = 0});
  const Tensor weight = sample_f32({256, 256}, 1), table = sample_f32({9, 256}, 2), state = zeros({256}).realize();
  const auto function = jit(
      [&](const Tensor& x, const Tensor& ids) {
        Tensor y = softmax(matmul(relu(matmul(x + embedding(ids, table), weight)), weight));
        state.assign(state + sum(y, 0) * rand({256}));
        return cond(sum(state) > 0, [&] { return y; }, [&] { return -y; });
      },
      {.dynamic = {{.max = 256}}});
  const Tensor x = sample_f32({256, 256}, 3), ids = tensor({4});
  PreparedCall call = function.prepare(x.slice(0, 0, 2), ids);
  const DeviceArray input(x), id(ids), y = room_for({256, 256});
  const uint64_t allocations = hooks::all_allocations(), locks = hooks::all_locks();
  for (const int rows : {256, 1, 77}) {
    call.set_extent("n", rows);
    call({input.in(), id.in()}, {y.out()});
    call.start({input.in(), id.in()}, {y.out()});
    while (!call.is_done()) std::this_thread::yield();
    call.wait();
  }
  const uint64_t new_allocations = hooks::all_allocations() - allocations, new_locks = hooks::all_locks() - locks;
  CHECK(new_allocations == 0);
  CHECK(new_locks == 0);
  function(x, ids);
  CHECK((hooks::all_locks() > locks || !hooks::sees_system_calls));
}

TEST_CASE("prepared: a call that is cancelled changes no state, and the next one runs") {
  const Runtime runtime({.device = "cpu"});
  static std::atomic<int> gate = 2;
  const Kernel wait_at_the_gate(+[](const float* x, float* y) {
    if (gate == 0) gate = 1;
    while (gate == 1) std::this_thread::yield();
    *y = *x;
  });
  Tensor count = zeros({1}).realize();
  const auto step = jit([&](const Tensor& x) {
    count.assign(count + wait_at_the_gate({x, KernelOutput({1}, f32)})[0]);
    return count;
  });
  PreparedCall call = step.prepare(ones({1}));
  std::array<float, 1> x{1}, y{};
  gate = 0;
  call.start({x}, {y});
  while (gate != 1) std::this_thread::yield();
  CHECK(!call.is_done());
  call.cancel();
  gate = 2;
  CHECK_FAILS(call.wait(), CancelledError, "cancelled");
  call.start({x}, {y});
  call.wait();
  CHECK(y[0] == 1);
}

TEST_CASE("prepared: it works in the child of a fork") {
  const Runtime runtime({.max_threads = 1, .device = "cpu"});
  std::optional<PreparedCall> call = jit([](const Tensor& x) { return x + 1; }).prepare(ones({1}));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    std::array<float, 1> x{1}, y{};
    call->start({x}, {y});
    call->wait();
    call.reset();
    _exit(y[0] == 2 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}
