// Elementwise functions, activations, reductions and scans: what PyTorch's fixtures cannot show.
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <functional>

#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

template <class... Results>
constexpr bool are_numbers(Results...) {
  return (std::is_arithmetic_v<Results> && ...);
}

using Tensors = std::vector<Tensor>;

/// The gradient of the sum of `function`.
Values slopes(const std::function<Tensor(const Tensor&)>& function, const std::vector<double>& at) {
  const Tensor x = param(tensor(at, {-1}));
  return values(grad(sum(function(x)), x));
}

}  // namespace

TEST_CASE("functions: those of plain numbers stay <cmath>'s") {
  CHECK(are_numbers(atan2(1, 2), fmod(1.F, 2), hypot(3, 4.0), copysign(1, -1), fmax(1, 2.L), fmin(1, 2), exp2(1),
                    log1p(1.0), trunc(1.5), erfc(1), asinh(1)));
}

TEST_CASE("functions: bad arguments") {
  const Tensor x = ones({2, 3}), whole = ones({3}, i8), truths = ones({3}, bool_);
  CHECK_FAILS(atan2(x, ones({2})), ShapeError, "atan2: cannot broadcast [2, 3] with [2]");
  CHECK_FAILS(clamp(x, 0, ones({2})), ShapeError, "clamp: cannot broadcast");
  CHECK_FAILS(clamp(whole, 0, 300), DTypeError, "clamp: 300 is out of range for i8");
  CHECK_FAILS(clamp_min(x, Tensor()), Error, "");
  CHECK_FAILS(masked_fill(x, whole, 0), DTypeError, "masked_fill: the condition must be bool");
  CHECK_FAILS(masked_fill(x, truths, x), ShapeError, "the value must be a scalar, not [2, 3]");
  CHECK_FAILS(masked_fill(whole, truths, 300), DTypeError, "out of range for i8");
  CHECK_FAILS(masked_fill(whole, truths, -inf), DTypeError, "masked_fill: i8 cannot hold -inf");
  CHECK_FAILS(lerp(whole, whole, 0.5), DTypeError, "lerp: needs floats");
  CHECK_FAILS(frac(whole), DTypeError, "frac: needs floats");
  CHECK_FAILS(bitwise_left_shift(x, 1), DTypeError, "bitwise_left_shift: needs integers, not f32");
  CHECK_FAILS(bitwise_right_shift(truths, truths), DTypeError, "needs integers, not bool");
  CHECK_FAILS(isclose(x, x, {.rtol = -1}), Error, "isclose: rtol and atol must be at least 0");
  CHECK_FAILS(hardtanh(x, 1, 0), Error, "hardtanh: min must not exceed max");
  CHECK_FAILS(celu(x, 0), Error, "celu: alpha");
  CHECK_FAILS(softplus(x, {.beta = 0}), Error, "softplus: beta");
  CHECK_FAILS(prelu(x, ones({2})), ShapeError, "prelu: the weight [2] must hold one slope");
  CHECK_FAILS(glu(x), ShapeError, "glu: axis -1 of [2, 3] must have an even extent");
  CHECK_FAILS(glu(ones({})), ShapeError, "glu");
  CHECK_FAILS(stddev(whole), DTypeError, "stddev: needs floats");
  CHECK_FAILS(nanmean(whole), DTypeError, "nanmean: needs floats");
  CHECK_FAILS(norm(whole), DTypeError, "norm: needs floats");
  CHECK_FAILS(norm(x, not_a_number), Error, "norm: the order is NaN");
  CHECK_FAILS(norm(ones({0}), inf), ShapeError, "norm: an empty axis");
  CHECK_FAILS(all(x, {0, 0}), ShapeError, "all: axis 0 of [2, 3] is named twice");
  CHECK_FAILS(cummax(x, 2), ShapeError, "cummax: there is no axis 2");
  CHECK_FAILS(trace(whole), ShapeError, "trace: needs a matrix, not [3]");
  CHECK_FAILS(diff(ones({})), ShapeError, "diff: needs at least one axis");
  CHECK_FAILS(diff(x, -1), Error, "diff: n must be at least 0");
}

TEST_CASE("functions: edges") {
  const Runtime runtime(interpreter());
  const Tensor x = tensor({-1.5, -0.25, -0.0, 0.0, 2.5});
  CHECK(values(trunc(x)) == exactly({-1, -0.0, -0.0, 0, 2}));
  CHECK(values(sign(x)) == exactly({-1, -1, 0, 0, 1}));
  CHECK(values(copysign(0, x)) == exactly({-0.0, -0.0, -0.0, 0, 0}));
  CHECK(values(xlogy(0, tensor({0.0, 0.5, inf, not_a_number}))) == exactly({0, 0, 0, not_a_number}));
  CHECK(values(lerp(tensor(0.1), tensor(1e8), tensor({0.0, 1.0}))) == exactly({0.1F, 1e8}));
  CHECK(values(logit(full({}, 0.5 + 0x1p-24))) == exactly({0x1p-22}));
  CHECK(values(fmod(tensor({7, -7, 7}), tensor({-2, 2, 0}))) == exactly({1, -1, 0}));
  CHECK(values(logical_and(tensor({0, 1}).cast(u8), 256)) == exactly({0, 1}));
  CHECK(values(nan_to_num(tensor({inf, not_a_number}).cast(f8e5m2))) == exactly({57344, 0}));
  CHECK(var(ones({2, 3, 4}), {0, 1}).shape() == Shape{4});
  CHECK(var(ones({2, 3}), {0}).shape() == Shape{3});
  CHECK(var(ones({2, 3}), {}).shape() == Shape{2, 3});
  CHECK(var(ones({2, 3}), {.correction = 0}).shape() == Shape{});
  CHECK(var(ones({2, 3}), 1, true).shape() == Shape{2, 1});
  CHECK(stddev(ones({2, 3}), {.keepdim = true}).shape() == Shape{1, 1});

  CHECK(equal(x, x.cast(widest_float())));
  CHECK(!equal(x, x + 1));
  CHECK(!equal(ones({2}), ones({1, 2})));
  CHECK(!equal(tensor(not_a_number), tensor(not_a_number)));
  CHECK(allclose(x, x * (1 + 1e-6)));
  CHECK(!allclose(x, x * (1 + 1e-4)));
  CHECK(allclose(ones({0}), 7));
  CHECK(!allclose(tensor(16777217), 16777216, {.rtol = 0}));
  CHECK_FAILS(jit([](Tensor y) { return y * equal(y, y); })(x), TraceError, "");
}

TEST_CASE("functions: gradients that are finite where PyTorch's are NaN") {
  const Runtime runtime(interpreter());
  CHECK(slopes([](const Tensor& x) { return hypot(x, 0); }, {0}) == near({0}));
  CHECK(slopes([](const Tensor& x) { return xlogy(0, x); }, {0}) == near({0}));
  CHECK(slopes([](const Tensor& x) { return logaddexp(x, x); }, {-inf, inf}) == near({1, 1}));
  CHECK(slopes([](const Tensor& x) { return logcumsumexp(x, 0); }, {-inf, -inf, 1}) == near({0, 0, 1}));
  CHECK(slopes([](const Tensor& x) { return nanmean(x); }, {not_a_number}) == near({0}));
}

TEST_CASE("functions: every dtype gives what f64 gives") {
  const Runtime runtime(interpreter());
  const auto results = [](const Tensor& x) {
    const Tensor y = x.flip(1);
    return Tensors{x + y,
                   x * y,
                   x % 2,
                   floor_div(x, 2),
                   fmod(x, 2),
                   square(x),
                   sign(x),
                   trunc(x),
                   abs(x),
                   relu6(x),
                   clamp(x, 1, 2),
                   fmax(x, y),
                   masked_fill(x, x > y, 1),
                   isfinite(x),
                   signbit(x),
                   logical_xor(x, y),
                   isclose(x, y),
                   exp2(x),
                   sum(x),
                   prod(x, 1),
                   max(x, 0),
                   min(x),
                   argmax(x, 1),
                   all(x, 1),
                   count_nonzero(x),
                   nansum(x),
                   trace(x),
                   cumsum(x, 1),
                   cumprod(x, 0),
                   cummax(x, 1).values,
                   cummin(x, 1).indices,
                   diff(cummax(x, 0).values, 1, 0)};
  };
  const Tensor x = tensor({{2, 0, 1}, {1, 2, 1}});
  const Tensors expected = results(x.cast(f64));
  for (const DType dtype : {i8, i16, i32, i64, u8, u16, u32, u64, f8e4m3, f8e5m2, f16, bf16, f32}) {
    const Tensors found = results(x.cast(dtype));
    for (size_t i = 0; i < found.size(); ++i) {
      INFO(dtype, ", result ", i);
      CHECK(values(found[i]) == values(expected[i]));
    }
  }
}

TEST_CASE("functions: long scans") {
  const Runtime runtime(interpreter());
  constexpr int length = 70'000;  // three levels of blocks
  std::vector<double> data(length, 1), products(length), sums(length), peaks(length), gradients(length);
  for (int i = 0; i < length; i += 1000) data[i] = i % 2000 == 0 ? 2 : -0.5;
  data[69'500] = 0;
  double product = 1, total = 0, later = 0;
  for (int i = 0; i < length; ++i) {
    products[i] = product *= data[i];
    sums[i] = std::log(total += std::exp(data[i]));
    peaks[i] = i - i % 2000;
  }
  for (int i = length - 1; i >= 0; --i) {
    later = 1 + (i + 1 < length ? data[i + 1] * later : 0);
    gradients[i] = (i > 0 ? products[i - 1] : 1) * later;
  }
  const Tensor x = param(tensor(data, {length}));
  CHECK(values(cumprod(x, 0)) == exactly(products));
  CHECK(values(logcumsumexp(x, 0)) == near(sums, 1e-11));
  CHECK(values(cummax(x, 0).indices) == exactly(peaks));
  CHECK(values(grad(sum(cumprod(x, 0)), x)) == near(gradients, 1e-12));
}

TEST_CASE("functions: symbolic extents give the bits of static ones") {
  const auto function = [](const Tensor& given) {
    const Tensor x = param(given), scans = cumprod(x, 0) + logcumsumexp(x, 0) + cummin(x, 0).values;
    return Tensors{scans,
                   grad(sum(scans), x),
                   diff(x, 2, 0),
                   glu(x),
                   prelu(x, ones({2})),
                   stddev(x, 0),
                   norm(x, 3),
                   nanmean(x),
                   any(x > 0.9),
                   argmax(x, 0, true),
                   clamp_max(x, x.size(0))};
  };
  const auto traced = jit(function, {.dynamic = {{.max = 600}}});
  for (const int length : {1, 5, 300}) {
    const Tensor x = sample({length, 2}, 1);
    const Tensors found = traced(x);
    const Runtime runtime(interpreter());
    const Tensors expected = function(x.to("cpu"));
    for (size_t i = 0; i < found.size(); ++i) {
      INFO("length ", length, ", result ", i);
      CHECK(found[i].shape() == expected[i].shape());
      CHECK(within_contract(found[i]) == values(expected[i]));
    }
  }
}

TEST_CASE("functions: other numbers compile nothing new") {
  const Runtime runtime;
  const Tensor x = sample_f32({8}, 1);
  const auto compute = [&](double n) {
    const Tensor y = clamp(x, -n, n) + leaky_relu(x, n) + celu(x, n) + softplus(x, {.beta = n}) + hardtanh(x, 0, n);
    return (norm(masked_fill(y, x > 0, n), n) + var(y, {.correction = n})).item<float>();
  };
  const float first = compute(2.5);
  const uint64_t compiled = runtime.stats().kernels_compiled;
  CHECK(compute(3.5) != first);
  CHECK(runtime.stats().kernels_compiled == compiled);
}
