// Bad input throws the matching error, which names the cause, and leaves the library usable.
#include "support/file.h"
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

constexpr int64_t huge = int64_t{1} << 50;

void check_usable() { CHECK(values(tensor({1., 2.}) * 2) == exactly({2, 4})); }

}  // namespace

TEST_CASE("errors: shapes") {
  const Tensor x = zeros({2, 3}), image = zeros({1, 4, 5, 5});
  CHECK_THROWS_WITH_AS(
      (void)matmul(zeros({32, 784}), zeros({256, 784})),
      "matmul: inner dimensions differ, 784 != 256, in [32, 784] @ [256, 784]; transpose the second operand?",
      ShapeError);
  CHECK_FAILS(matmul(x, tensor(1.)), ShapeError, "scalar");
  CHECK_FAILS(matmul(zeros({2, 1, 1}), zeros({3, 1, 1})), ShapeError, "[2, 1, 1] @ [3, 1, 1]");
  CHECK_FAILS(x + zeros({2}), ShapeError, "+: cannot broadcast [2, 3] with [2]");
  CHECK_FAILS(x.reshape({4, -1}), ShapeError, "reshape: [2, 3]");
  CHECK_FAILS(x.reshape({-1, -1}), ShapeError, "only one");
  CHECK_FAILS(x.reshape({-2, -3}), ShapeError, "negative");
  CHECK_FAILS(x.expand({4, 3}), ShapeError, "expand");
  CHECK_FAILS(x.permute({0, 0}), ShapeError, "twice");
  CHECK_FAILS(x.permute({0}), ShapeError, "permute");
  CHECK_FAILS(x.slice(0, 0, 1, 0), ShapeError, "step");
  CHECK_FAILS(x.size(2), ShapeError, "no axis 2");
  CHECK_FAILS(x[2], IndexError, "[2, 3]");
  CHECK_FAILS(x.item<float>(), ShapeError, "item: [2, 3]");
  CHECK_FAILS(x.assign(zeros({3})), ShapeError, "[2, 3] != [3]");
  CHECK_FAILS(x.assign_slice(0, 0, zeros({1, 2})), ShapeError, "assign_slice");
  CHECK_FAILS(sum(x, -3), ShapeError, "sum: there is no axis -3");
  CHECK_FAILS(sum(x, huge), ShapeError, "too large");
  CHECK_FAILS(argmax(zeros({2, 0}), 1), ShapeError, "argmax");
  CHECK_FAILS(concat({}), ShapeError, "concat");
  CHECK_FAILS(concat({x, zeros({3})}), ShapeError, "[2, 3] and [3]");
  CHECK_FAILS(pad(x, {{1, 1}}), ShapeError, "pad");
  CHECK_FAILS(pad(x, {{0, 0}, {-2, -2}}), ShapeError, "pad");
  CHECK_FAILS(pad(x, {{0, 0}, {-4, 4}}), ShapeError, "pad");
  CHECK_FAILS(tensor({{1, 2}, {3}}), ShapeError, "differ in length");
  CHECK_FAILS(tensor(std::vector{1, 2}, {3}), ShapeError, "2 elements");
  CHECK_FAILS(conv2d(image, zeros({2, 3, 3, 3})), ShapeError, "channels");
  CHECK_FAILS(conv2d(image, zeros({2, 4, 6, 6})), ShapeError, "doesn't fit");
  CHECK_FAILS(conv2d(image, zeros({2, 4, 1, 1}), {.stride = 0}), ShapeError, "stride");
  CHECK_FAILS(conv2d(image, zeros({2, 4, 1, 1}), {.groups = 0}), ShapeError, "groups");
  CHECK_FAILS(max_pool2d(image, 0), ShapeError, "kernel");
  CHECK_FAILS(cross_entropy(x, arange(3)), ShapeError, "cross_entropy");
  CHECK_FAILS(grad(param(x), x), ShapeError, "one element");
  check_usable();
}

TEST_CASE("errors: dtypes") {
  const Tensor real = ones({2, 2}), whole = ones({2, 2}, i32), bytes = ones({2}, u8), truth = real > 0;
  CHECK_FAILS(matmul(real, whole), DTypeError, "f32 != i32");
  CHECK_FAILS(real.assign(whole), DTypeError, "assign");
  CHECK_FAILS(real & real, DTypeError, "f32");
  CHECK_FAILS(~real, DTypeError, "f32");
  CHECK_FAILS(truth - truth, DTypeError, "bools");
  CHECK_FAILS(where(real, 1, 0), DTypeError, "where");
  CHECK_FAILS(mean(whole), DTypeError, "mean");
  CHECK_FAILS(softmax(whole), DTypeError, "softmax");
  CHECK_FAILS(take(real, real), DTypeError, "indices");
  CHECK_FAILS(cross_entropy(real, real[0]), DTypeError, "labels");
  CHECK_FAILS(pow(whole, -1), DTypeError, "negative");
  CHECK_FAILS(param(whole), DTypeError, "param");
  CHECK_FAILS(rand({1}, i32), DTypeError, "rand");
  CHECK_FAILS(real.cast(static_cast<DType>(64)), DTypeError, "not a dtype");
  CHECK_FAILS(ones({1}, u64) + ones({1}, i64), DTypeError, "u64");
  CHECK_FAILS(maximum(bytes, -1), DTypeError, "-1 is out of range for u8");
  CHECK_FAILS(bytes % 256, DTypeError, "256");
  CHECK_FAILS(where(truth, bytes, 300), DTypeError, "300");
  CHECK_FAILS(full({1}, 300, u8), DTypeError, "300");
  CHECK_FAILS(pad(whole, {{1, 1}, {1, 1}}, huge), DTypeError, "pad");
  CHECK_FAILS(ones({1}, u64) > -1, DTypeError, "u64");
  check_usable();
}

TEST_CASE("errors: misuse") {
  const Tensor w = param(ones({1})), plain = ones({1});
  CHECK_FAILS(Tensor() + 1, Error, "undefined");
  CHECK_FAILS(dropout(w, not_a_number), Error, "probability");
  CHECK_FAILS(grad(w * plain, plain), Error, "param()");
  CHECK_FAILS(optim::SGD({plain}), Error, "param()");
  CHECK_FAILS(optim::SGD({w, w}), Error, "twice");
  CHECK_FAILS(optim::AdamW({w}, {.lr = -1}), Error, "lr");
  CHECK_FAILS(optim::SGD({w}).step(param(plain) * 2), Error, "none of");
  CHECK_FAILS(optim::SGD({w}).step({plain, plain}), ShapeError, "2 gradients for 1");
  CHECK_FAILS(jit([&] { optim::SGD({w}).step(w); })(), TraceError, "outside jit");
  check_usable();
}

BACKEND_TEST("errors: absurd sizes") {
  const Tensor x = zeros({2}), image = zeros({1, 1, 2, 2});
  CHECK_FAILS(zeros({-1}), ShapeError, "negative");
  CHECK_FAILS(zeros({huge, huge}), ShapeError, "too many");
  CHECK_FAILS(zeros({SIZE_MAX - 1}), ShapeError, "zeros");
  CHECK_FAILS(zeros(std::vector(100, 1)), ShapeError, "axes");
  CHECK_FAILS(x.reshape({INT64_MIN, 2, 2}), ShapeError, "reshape");
  CHECK_FAILS(zeros({huge, 1}) + zeros({huge}), ShapeError, "too many");
  CHECK_FAILS(matmul(zeros({huge, 1, 1, 1}), zeros({huge, 1, 1})), ShapeError, "too many");
  CHECK_FAILS(take(zeros({2, huge}), zeros({huge}, i64)), ShapeError, "too many");
  CHECK_FAILS(concat(std::vector(1 << 14, zeros({huge}))), ShapeError, "too many");
  CHECK_FAILS(pad(x, {{INT64_MAX, INT64_MAX}}), ShapeError, "pad");
  CHECK_FAILS(pad(x, {{INT64_MIN, INT64_MIN}}), ShapeError, "pad");
  CHECK_FAILS(conv2d(image, image, {.padding = INT32_MAX}), ShapeError, "conv2d");
  CHECK_FAILS(conv2d(image, zeros({1, 1, huge, 1}), {.dilation = 1 << 14}), ShapeError, "conv2d");
  CHECK_FAILS(max_pool2d(zeros({huge, 2, 2}), 1 << 30, {.padding = 1 << 29}), ShapeError, "max_pool2d");
  CHECK_FAILS(x.assign_slice(0, INT64_MAX, zeros({1})), IndexError, "assign_slice");
  CHECK_FAILS(Dim(huge) * huge, ShapeError, "overflow");
  CHECK_THROWS_AS(ones({huge}).realize(), LimitError);
  CHECK_THROWS_AS(ones({huge}).to_vector<double>(), LimitError);
  check_usable();
}

TEST_CASE("errors: limits") {
  SUBCASE("memory") {
    const Runtime runtime({.max_memory_mb = 1});
    CHECK_FAILS(ones({1 << 20}).realize(), LimitError, "max_memory_mb");
    CHECK_FAILS(tensor(std::vector<double>(1 << 18), {-1}), LimitError, "max_memory_mb");
    CHECK(runtime.stats().bytes_in_use == 0);
    check_usable();
  }
  SUBCASE("time") {
    const Tensor x = sample_f32({256, 256}, 1), before = x.clone();
    const Runtime runtime({.timeout_ms = 1, .profile = true});  // profiling makes a GPU's launches wait
    const auto slow = jit([&] {
      for (int i = 0; i < 400; ++i) x.assign(matmul(x, x));
    });
    CHECK_FAILS(slow(), LimitError, "timeout_ms");
    const Runtime patient;
    CHECK(values(x) == values(before));
  }
  CHECK_FAILS(Runtime({.max_threads = -1}), Error, "negative");
}

TEST_CASE("errors: devices, backends and compilers") {
  CHECK_FAILS(Device("tpu"), DeviceError, "cpu, cuda");
  CHECK_FAILS(Device("cuda:x"), DeviceError, "cuda:x");
  CHECK_FAILS(Device("cuda:999"), DeviceError, "cuda:999");
  CHECK_FAILS(Runtime({.device = "tpu"}), DeviceError, "tpu");
  CHECK_FAILS(Runtime({.cpu_backend = "fortran"}), DeviceError, "clang, llvm, mlir and interp");
  CHECK_FAILS(Runtime({.cuda_backend = "fortran"}), DeviceError, "ptx");
  {
    const Runtime runtime({.device = "cpu", .cpu_backend = "CLANG", .c_compiler = "no-such-compiler"});
    const Tensor x = tensor({1., 2.}) * 2;
    CHECK_FAILS(values(x), DeviceError, "no-such-compiler");
    const Runtime other(interpreter());
    CHECK(values(x) == exactly({2, 4}));
  }
  check_usable();
}
