// The types of results, and what must not compile.
#include <unistd.h>

#include <cstdlib>

#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

#define COMPILES(...) ([]<class T>(T*) { return requires(T x) { __VA_ARGS__; }; }(static_cast<Tensor*>(nullptr)))

static_assert(COMPILES(max(x, 0), max(x, {0, 1}), max(x, size_t{0}), x += 1, x = x, x.to("cpu"), x.reshape(x.shape())));
static_assert(!COMPILES(max(x, 0.5)));
static_assert(!COMPILES(max(x, x)));
static_assert(!COMPILES(sum(x, true)));
static_assert(!COMPILES(x[0] = x));
static_assert(!COMPILES(x[0] += 1));
static_assert(!COMPILES(x = 1));
static_assert(!COMPILES(x.to(0)));
static_assert(!COMPILES(x.reshape({1.5})));
static_assert(!COMPILES(x.reshape(std::vector<double>())));
static_assert(!std::is_constructible_v<bool, Tensor>);
static_assert(!std::is_copy_constructible_v<Runtime>);
static_assert(std::is_base_of_v<Error, ShapeError> && std::is_base_of_v<std::runtime_error, Error>);
static_assert(std::is_same_v<decltype(grad(Tensor(), {Tensor()})), std::vector<Tensor>>);
static_assert(std::is_same_v<decltype(pow(2.0, 2)), double> && std::is_same_v<decltype(abs(-1)), int>);
static_assert(std::is_same_v<decltype(rand()), int> && std::is_same_v<decltype(Dim(1) + 1), Dim>);

}  // namespace

TEST_CASE("types: of literals") {
  CHECK(tensor(1.5).dtype() == f32);
  CHECK(tensor({1.5}).dtype() == f32);
  CHECK(tensor(1).dtype() == i64);
  CHECK(tensor(size_t{1}).dtype() == i64);
  CHECK(tensor({{1U}}).dtype() == i64);
  CHECK(tensor(true).dtype() == bool_);
  CHECK(tensor(std::vector{1.5}, {1}).dtype() == f64);
  CHECK(tensor(std::vector<uint16_t>{1}, {}).dtype() == u16);
}

TEST_CASE("types: two tensors promote as in PyTorch" * NEEDS_F64) {
  const std::array<DType, 3> table[] = {{bool_, u8, u8}, {u8, i8, i16},   {u8, i16, i16},   {i32, i64, i64},
                                        {u32, i32, i64}, {i64, f16, f16}, {f16, bf16, f32}, {bf16, f32, f32},
                                        {f32, f64, f64}, {u8, u16, u16}};
  for (const auto& [a, b, expected] : table) {
    CHECK((ones({1}, a) + ones({1}, b)).dtype() == expected);
    CHECK(concat({ones({1}, b), ones({1}, a)}).dtype() == expected);
    CHECK(where(tensor(true), ones({}, b), ones({}, a)).dtype() == expected);
  }
}

TEST_CASE("types: numbers and scalar tensors count only if they are of a higher kind" * NEEDS_F64) {
  CHECK((ones({1}, f16) * 2.5).dtype() == f16);
  CHECK((ones({1}, f16) * ones({}, f64)).dtype() == f16);
  CHECK((ones({1}, u8) + 1).dtype() == u8);
  CHECK((ones({}, i32) + 1).dtype() == i32);
  CHECK((ones({1}, i64) * 2.5).dtype() == f32);
  CHECK((ones({1}, i32) * ones({}, f64)).dtype() == f64);
  CHECK((ones({1}, bool_) + 1).dtype() == i64);
}

TEST_CASE("types: of functions and reductions") {
  const Tensor whole = ones({2}, i32), half = ones({2}, f16);
  for (const Tensor& x : {whole / whole, exp(whole), sigmoid(whole), logsumexp(whole), pow(whole, 0.5)}) {
    CHECK(x.dtype() == f32);
  }
  for (const Tensor& x : {sum(whole), prod(whole), cumsum(whole, 0), argmax(half), sum(half > 0)}) {
    CHECK(x.dtype() == i64);
  }
  for (const Tensor& x : {max(whole), floor(whole), pow(whole, 2), matmul(whole, whole)}) CHECK(x.dtype() == i32);
  for (const Tensor& x : {mean(half), var(half), softmax(half), gelu(half), matmul(half, half)})
    CHECK(x.dtype() == f16);
}

BACKEND_TEST("types: a number keeps its precision") {
  if (!is_approximate()) CHECK((ones({}, f64) * 0.1).item<double>() == 0.1);
  CHECK((zeros({}, i64) + INT64_MAX).item<int64_t>() == INT64_MAX);
  CHECK((full({}, 0.125, f16) * 131072).item<float>() == 16384);
  CHECK((full({}, 200, u8) + 100).item<int>() == 44);
}

TEST_CASE("types: shapes, axes and extents") {
  const Shape shape(std::vector<size_t>{2, 3});
  CHECK(shape == Shape{2, 3});
  CHECK(shape[-1] * shape[0] + 1 == 7);
  CHECK((Dim(-7) / 2).value() == -4);
  CHECK(printed(shape) == "[2, 3]");
  CHECK(printed(Axes(std::array{0, -1})) == "[0, -1]");
  CHECK(printed(Device("CPU")) == "cpu");
  CHECK(printed(bf16) == "bf16");
}
