#include "tensor/checks.h"

namespace winograd_test {
namespace {

using namespace mind;
using checks::sample_f32, checks::values;

/// Small integers, for which both algorithms are exact.
Tensor integers(const Shape& shape, unsigned seed) { return round(sample_f32(shape, seed) * 4).realize(); }
/// Without the sign of a zero.
checks::Values plain_values(const Tensor& x) { return values(x + 0.0); }

BACKEND_TEST("winograd: it equals the direct convolution, for any size and padding") {
  const Tensor weight = integers({18, 5, 3, 3}, 1), bias = integers({18}, 2);
  for (const auto& [shape, padding] :
       {std::pair<Shape, Axes>{{2, 5, 6, 7}, 1}, {{5, 3, 8}, 0}, {{1, 5, 1, 2}, {2, 1}}}) {
    const Tensor x = integers(shape, 3);
    CHECK(plain_values(conv2d(x, weight, {.padding = padding, .bias = bias, .winograd = true})) ==
          plain_values(conv2d(x, weight, {.padding = padding, .bias = bias})));
  }
}

TEST_CASE("winograd: dynamic extents and kept filters change no bit") {
  const Tensor weight = sample_f32({32, 8, 3, 3}, 1).realize();
  const auto convolve = [&](const Tensor& x) { return relu(conv2d(x, weight, {.padding = 1, .winograd = true})); };
  const auto traced = jit(convolve, {.dynamic = {{.max = 3}, {.axis = 2, .max = 9, .name = "height"}}});
  for (const Shape& shape : {Shape{3, 8, 9, 5}, Shape{1, 8, 2, 5}}) {
    const Tensor x = sample_f32(shape, 2);
    CHECK(values(traced(x)) == checks::within_contract(convolve(x)));
  }
}

TEST_CASE("winograd: a traced function on a CPU transforms its filters once, and again when they change") {
  const Runtime runtime({.profile = true, .device = "cpu", .cpu_backend = "clang"});
  const Tensor weight = integers({96, 96, 3, 3}, 1), x = integers({1, 96, 2, 2}, 2);
  const auto traced = jit([&](const Tensor& image) { return conv2d(image, weight, {.padding = 1, .winograd = true}); });
  const auto flops_of_a_call = [&] {
    double flops = 0;
    for (const KernelProfile& kernel : runtime.profile()) flops -= kernel.flops;
    traced(x);
    for (const KernelProfile& kernel : runtime.profile()) flops += kernel.flops;
    return flops;
  };
  flops_of_a_call();
  CHECK(flops_of_a_call() < 2 * 36 * 96 * 96);
  weight.assign(-weight);
  CHECK(plain_values(traced(x)) == plain_values(conv2d(x, weight, {.padding = 1})));
}

BACKEND_TEST("winograd: gradients, and the convolutions that it doesn't suit, are the direct ones") {
  const Tensor x = param(sample_f32({1, 4, 5, 5}, 1)), weight = param(sample_f32({4, 4, 3, 3}, 2));
  for (const Tensor& input : {x, weight}) {
    CHECK(values(grad(sum(conv2d(x, weight, {.winograd = true})), input)) ==
          values(grad(sum(conv2d(x, weight)), input)));
  }
  CHECK(values(conv2d(x, weight, {.stride = 2, .winograd = true})) == values(conv2d(x, weight, {.stride = 2})));
}

TEST_CASE("winograd: a NaN reaches only the results whose windows hold it" * NEEDS_F64) {
  const Tensor x = where(arange(36).reshape({1, 6, 6}) == 15, checks::not_a_number, ones({1, 6, 6}));
  const Tensor weight = ones({1, 1, 3, 3});
  CHECK(values(conv2d(x, weight, {.padding = 1, .winograd = true})) == values(conv2d(x, weight, {.padding = 1})));
}

}  // namespace
}  // namespace winograd_test
