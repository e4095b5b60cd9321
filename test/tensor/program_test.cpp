#include <atomic>
#include <thread>

#include "tensor/checks.h"

namespace program_test {
namespace {

using namespace mind;
using checks::exactly, checks::printed, checks::values;

TEST_CASE("a program describes its inputs and outputs, and runs by names") {
  const Tensor w = tensor({{1.0}, {2.0}});
  const auto function = [&](const Tensor& x, const Tensor& shift) { return std::tuple(matmul(x, w) + shift, x > 1); };
  const TensorProgram program(function, {{"x", f32, {"batch", 2}}, {"shift", f32, {"batch", 1}}},
                              {.outputs = {"y", "large"}, .weights = {{"w", w}}});
  CHECK(printed(program.outputs()[0]) == "y: f32[batch, 1]");
  CHECK(program.outputs()[1] == TensorSpec{"large", bool_, {"batch", 2}});
  const Tensor x = tensor({{1.0, 2.0}}), shift = ones({1, 1});
  CHECK(values(program.run({{"x", x}, {"shift", shift}}).at("y")) == exactly({6}));
  program.weights().at("w").assign(zeros({2, 1}));
  CHECK(values(program({x, shift})[0]) == exactly({1}));

  CHECK_FAILS(program.run({{"x", x}}), Error, "missing: shift: f32[batch, 1]");
  CHECK_FAILS(program.run({{"X", x}}), Error, "no input 'X'; the inputs are x: f32[batch, 2], shift");
  CHECK_FAILS(program({x.cast(i32), shift}), DTypeError, "input 'x' must be f32, not i32");
  CHECK_FAILS(program({x[0], shift}), ShapeError, "must have the shape [batch, 2], not [2]");
  CHECK_FAILS(program({x, ones({3, 1})}), ShapeError, "since batch is 1 elsewhere");
  CHECK_FAILS(TensorProgram(function, {{"x", f32, {1, 2}}, {"x"}}), Error, "two inputs named 'x'");
  CHECK_FAILS(TensorProgram(function, {{"x", f32, {1, 2}}, {"y"}}, {.bounds = {{"n", 4}}}), Error, "no dynamic axis");
}

TEST_CASE("a program's axis becomes a symbol at its second extent, and its bound doubles") {
  int traces = 0;
  const auto total = [&](const Tensor& x) { return ++traces, sum(x); };
  const auto traces_for = [&](const TensorProgram& program, std::initializer_list<int> lengths) {
    traces = 0;
    for (const int length : lengths) CHECK(program({ones({length})})[0].item<int>() == length);
    return traces;
  };
  const TensorProgram growing(total, {{"x", f32, {"n"}}}), bounded(total, {{"x", f32, {"n"}}}, {.bounds = {{"n", 50}}});
  CHECK(traces_for(growing, {5, 5}) == 1);
  CHECK(traces_for(growing, {6, 1, 8, 5, 7}) == 1);
  CHECK(traces_for(growing, {9, 16, 2}) == 1);
  CHECK(traces_for(bounded, {3, 50, 17}) == 1);
  CHECK(traces_for(bounded, {51, 0}) == 2);
}

TEST_CASE("a program's bound stays within a table, and a call beyond that harms no later one") {
  int traces = 0;
  const Tensor table = arange(77, f32).realize();
  const TensorProgram program([&](const Tensor& x) { return ++traces, x + table.slice(0, 0, x.size(0)); },
                              {{"x", f32, {"n"}}});
  for (const int length : {3, 70, 77}) CHECK(values(program({zeros({length})})[0]) == values(arange(length)));
  CHECK_THROWS_AS(program({zeros({78})}), ShapeError);
  CHECK_THROWS_AS(program({zeros({1000})}), ShapeError);
  traces = 0;
  for (const int length : {10, 76, 33}) CHECK(values(program({zeros({length})})[0]) == values(arange(length)));
  CHECK(traces == 0);
}

TEST_CASE("a program's batch stays a symbol where its length cannot be one") {
  int traces = 0;
  const auto last_column = [&](const std::vector<Tensor>& inputs) {
    ++traces;
    return std::vector{inputs[0].unbind(1).back()};
  };
  const TensorProgram program(
      {.function = last_column, .inputs = {{"x", f32, {"batch", "length"}}}, .outputs = {{"y"}}});
  const auto check = [&](int batch, int length) {
    CHECK(values(program({arange(length, f32).expand({batch, length})})[0]) == values(full({batch}, length - 1)));
  };
  check(2, 3);
  check(8, 5);
  traces = 0;
  for (const int batch : {3, 7, 1}) check(batch, 5);
  CHECK(traces == 0);
  for (const int batch : {4, 6}) check(batch, 9);
  CHECK(traces == 1);
}

TEST_CASE("a program runs for inference, and its forward pass in the caller's modes") {
  const nn::Dropout dropout(0.5);
  const Tensor w = param(ones({64}));
  const TensorProgram program([&](const Tensor& x) { return dropout(x * w); }, {{"x", f32, {64}}});
  const Tensor inferred = program({ones({64})})[0], trained = program.forward({ones({64})})[0];
  CHECK(!requires_grad(inferred));
  CHECK(values(inferred) == values(w));
  CHECK(values(grad(sum(trained), w)) == values(trained));
  CHECK(min(trained).item<float>() == 0);
}

TEST_CASE("threads share a program while its bounds grow") {
  const TensorProgram program([](const Tensor& x) { return sum(x); }, {{"x", f32, {"n"}}});
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads;
  for (const int first : {1, 2, 3, 4}) {
    threads.emplace_back([&, first] {
      for (int length = first; length <= 32; length += 4) {
        right += program({tensor(std::vector<float>(length, 1), {-1})})[0].item<int>() == length ? 1 : 0;
      }
    });
  }
  threads.clear();
  CHECK(right == 32);
}

}  // namespace
}  // namespace program_test
