#include "tensor/checks.h"

namespace {

using namespace mind;
using doctest::Contains;
using Extents = std::map<std::string, int64_t>;

/// As a reader of files makes one: nothing has been traced.
TensorProgram untraced(const TensorSpec& input, const std::function<Tensor(const Tensor&)>& function) {
  const auto of_all = [function](const std::vector<Tensor>& inputs) { return std::vector{function(inputs[0])}; };
  return TensorProgram(detail::ProgramDefinition{of_all, {input}, {{.name = "y", .has_shape = false}}});
}

TEST_CASE("random inputs fit the program, and serve as indices") {
  const Tensor table = tensor({10.0, 20.0});
  const TensorProgram program([&](const Tensor& x, const Tensor& ids) { return x + take(table, ids); },
                              {{"x", f32, {"batch", "length"}}, {"ids", i32, {"length"}}});
  const auto inputs = random_inputs(program, {{"length", 50}});
  CHECK(inputs.at("x").shape() == Shape{1, 50});
  const Tensor sums = floor(program.run(inputs).at("output"));
  CHECK(min(sums).item<int>() == 10);
  CHECK(max(sums).item<int>() == 20);
  CHECK(random_inputs(program, {{"batch", 0}}).at("x").numel() == 0);
  CHECK_THROWS_WITH_AS((void)random_inputs(program, {{"rows", 2}}), Contains("the program has batch, length"), Error);
  CHECK_THROWS_WITH_AS((void)random_inputs(program, {{"batch", -1}}), Contains("at least 0"), ShapeError);
  CHECK_THROWS_AS((void)random_inputs(untraced({.name = "x", .has_shape = false}, std::identity())), ShapeError);
}

TEST_CASE("random inputs come in every kind of dtype") {
  for (const DType dtype : {bool_, u8, i64, f8e5m2, bf16}) {
    const Tensor x = random_inputs(untraced({"x", dtype, {64}}, std::identity())).at("x");
    const std::vector<double> all = x.to_vector<double>();
    CHECK(x.dtype() == dtype);
    CHECK(std::ranges::min(all) >= 0);
    CHECK(std::ranges::max(all) > 0.5);
    CHECK((dtype >= f8e4m3 ? std::ranges::max(all) < 1 : std::ranges::max(all) == 1));
  }
}

TEST_CASE("check_program finds the outputs' shapes, or what doesn't fit, and runs nothing") {
  const Runtime runtime;
  const TensorProgram pooling = untraced({"x", f32, {1, 1, "side", "side"}}, [](auto x) { return max_pool2d(x, 8); });
  CHECK(check_program(pooling).extents == Extents{{"side", 32}});
  CHECK(check_program(pooling, {{"side", 17}}).outputs == std::vector<TensorSpec>{{"y", f32, {1, 1, 2, 2}}});
  CHECK_THROWS_AS(check_program(pooling, {{"side", 3}}), ShapeError);

  const TensorProgram wrong = untraced({"x", f32, {"batch", 3}}, [](auto x) { return matmul(x, ones({4, 2})); });
  CHECK_THROWS_WITH_AS(check_program(wrong), Contains("3 != 4"), ShapeError);
  CHECK_THROWS_WITH_AS(check_program(wrong), Contains("batch = 1"), ShapeError);

  const ProgramCheck reading =
      check_program(untraced({"x", i64}, [](const Tensor& x) { return ones({x.item<int>()}); }));
  CHECK(reading.outputs.empty());
  CHECK(!reading.obstacle.empty());
  CHECK(runtime.stats().kernels_launched == 0);
}

TEST_CASE("time_program makes the first call, the warm-up and the timed calls") {
  const Runtime runtime;
  const TensorProgram program = untraced({"x", f32, {8}}, [](auto x) { return x * 3; });
  const auto inputs = random_inputs(program);
  const uint64_t before = runtime.stats().kernels_launched;
  std::vector<int> reported;
  const ProgramTiming timing =
      time_program(program, inputs, {.warmup = 2, .runs = 3, .progress = [&](int n) { reported.push_back(n); }});
  CHECK(runtime.stats().kernels_launched - before == 1 + 2 + 3);
  CHECK(reported == std::vector{0, 0, 0, 1, 2});
  CHECK(timing.calls.size() == 3);
  CHECK(time_program(program, inputs, {.seconds = 0}).calls.size() == 5);

  double total = 0;
  for (const double call : time_program(program, inputs, {.seconds = 0.01}).calls) total += call;
  CHECK(total > 0.00999);
  CHECK_THROWS_WITH_AS((void)time_program(program, {}), Contains("missing: x"), Error);
  CHECK_THROWS_WITH_AS((void)time_program(program, inputs, {.runs = -1}), Contains("runs"), Error);
  CHECK_THROWS_WITH_AS((void)time_program(program, inputs, {.seconds = checks::inf}), Contains("seconds"), Error);
}

TEST_CASE("percentiles interpolate between calls") {
  const ProgramTiming timing{.calls = {8, 1, 4, 2}};
  CHECK(timing.percentile(0) == 1);
  CHECK(timing.median() == 3);
  CHECK(timing.percentile(75) == 5);
  CHECK(timing.percentile(100) == 8);
  CHECK_THROWS_AS(timing.percentile(101), Error);
  CHECK_THROWS_AS(ProgramTiming().median(), Error);
}

}  // namespace
