// Users' own kernels.
#include "support/process.h"
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

constexpr const char* axpy_in_c = R"(
#include <math.h>
void step(float* y, float a, const float* x, int n) {
  for (int i = 0; i < n; ++i) y[i] += a * ldexpf(x[i], i);
})";

constexpr const char* axpy_in_cuda = R"(
__global__ void step(float* __restrict__ y, float a, const float* x, int n) {
  extern __shared__ float staged[];
  const int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= n) return;
  staged[threadIdx.x] = ldexpf(x[i], i);
  y[i] += a * staged[threadIdx.x];
})";

void axpy(float* y, float a, const float* x, int n) {
  for (int i = 0; i < n; ++i) y[i] += a * std::ldexp(x[i], i);
}

/// More of each kind than registers hold.
void many(double* sum, int8_t a, double b, uint16_t c, float d, int64_t e, bool f, const int32_t* g, int h, int i,
          const void* j, int64_t* count) {
  *sum = a + b + c + d + static_cast<double>(e) + (f ? 1 : 0) + g[1] + h + i + *static_cast<const uint8_t*>(j);
  count[1] = 12;
}

void check_axpy(const Kernel& kernel, bool on_gpu) {
  const auto apply = [&](const Tensor& y, float a, const Tensor& x) {
    const Dim size = x.size(0);
    const KernelLaunch launch = on_gpu ? KernelLaunch{{1, (size + 1) / 2}, {2}, 8} : KernelLaunch{};
    return kernel({KernelOutput(y), a, x, size}, launch)[0];
  };
  const Tensor y = tensor({1.0, 2.0, 3.0});
  CHECK(values(apply(y, 10, y.flip(0) + 1) * 2) == exactly({82, 124, 166}));
  CHECK(values(y) == exactly({1, 2, 3}));
  const uint64_t compiled = Runtime::current().stats().kernels_compiled;
  CHECK(values(apply(y, -1, y.flip(0) + 1) * 2) == exactly({-6, -8, -10}));
  CHECK(Runtime::current().stats().kernels_compiled == compiled);

  const auto traced = jit([&](const Tensor& x) { return apply(apply(x * 0, 1, x), 1, x); }, {.dynamic = {{.max = 9}}});
  CHECK(values(traced(ones({2}))) == exactly({2, 4}));
  CHECK(values(traced(ones({3}))) == exactly({2, 4, 8}));
  const auto in_place = jit([&] { y.assign(apply(y, 1, y.flip(0))); });
  in_place();
  CHECK(values(y) == exactly({4, 6, 7}));

  const Tensor x = param(ones({3})), powers = apply(zeros({3}), 1, x);
  CHECK_FAILS(grad(sum(powers), x), Error, "custom_grad");
  const Tensor smooth = custom_grad(powers, {x}, [&](const Tensor& g) { return std::vector{apply(zeros({3}), 1, g)}; });
  CHECK(values(grad(sum(smooth * 3), x)) == exactly({3, 6, 12}));
}

}  // namespace

TEST_CASE("kernels: a function and C source are nodes of the graph") {
  for (const char* backend : {"clang", "interp"}) {
    const Runtime runtime({.device = "cpu", .cpu_backend = backend});
    check_axpy(Kernel(axpy), false);
    check_axpy(Kernel::c("step", axpy_in_c), false);
    const auto outputs =
        Kernel(many)({KernelOutput({}, f64), -1, 0.5, 40000, 0.25, int64_t{1} << 40, true, tensor({5, 7}).cast(i32),
                      100, -1000, tensor(3).cast(u8), KernelOutput({2}, i64)});
    CHECK(values(outputs[0]) == exactly({0x1p40 + 39110.75}));
    CHECK(values(outputs[1]) == exactly({0, 12}));
  }
}

TEST_CASE("kernels: arguments that don't suit the function throw") {
  const Runtime runtime({.device = "cpu"});
  const Tensor x = ones({3});
  const KernelOutput y({3}, f32);
  const Kernel function(axpy);
  CHECK_FAILS(function({y, 1, x}), ShapeError, "4 parameters, not 3");
  CHECK_FAILS(function({x, 1, x, 3}), DTypeError, "parameter 0 takes a KernelOutput");
  CHECK_FAILS(function({y, x, x, 3}), DTypeError, "parameter 1 takes a number");
  CHECK_FAILS(function({y, 1, x.cast(f64), 3}), DTypeError, "parameter 2 takes f32, not f64");
  CHECK_FAILS(function({y, 1, x, 0.5}), DTypeError, "parameter 3 takes i32, not f64");
  CHECK_FAILS(function({y, 1, x, int64_t{1} << 40}), DTypeError, "out of range");
  CHECK_FAILS(function({y, 1, x, 3}, {{1}, {1}}), ShapeError, "takes neither");
  CHECK_FAILS(Kernel::c(axpy_in_c, "step"), Error, "the name comes first");
  CHECK_FAILS(Kernel::c("step", axpy_in_c)({x}), Error, "without a KernelOutput");
  CHECK_FAILS(Kernel::cuda("step", axpy_in_cuda)({y, 1.0F, x, 3}, {{1}, {3}}), DeviceError, "is for CUDA");
  CHECK_FAILS(Kernel::hip("step", axpy_in_cuda)({y, 1.0F, x, 3}, {{1}, {3}}), DeviceError, "is for HIP");

  for (const char* compiler : {"clang", "gcc"}) {
    const Runtime chosen({.device = "cpu", .c_compiler = compiler});
    if (!support::find_program(compiler)) continue;
    const Kernel source = Kernel::c("step", axpy_in_c);
    CHECK_FAILS(source({y, 1, x})[0].realize(), CompileError, "too few arguments");
    CHECK_FAILS(source({y, 1, x.cast(f64), 3})[0].realize(), CompileError, "incompatible pointer type");
    CHECK_FAILS(source({x, 1, y, 3})[0].realize(), CompileError, "discards");
    CHECK_FAILS(Kernel::c("absent", axpy_in_c)({y})[0].realize(), CompileError, "absent");
    CHECK_FAILS(Kernel::c("broken", "\n\nvoid broken(float* y) { y[0] = z; }")({y})[0].realize(), CompileError,
                "broken.c:3");
  }
}

TEST_CASE("kernels: CUDA or HIP source is a node of the graph") {
  const Tensor x = ones({3});
  const bool on_hip = x.device().name().starts_with("hip");
  if (!on_hip && !x.device().name().starts_with("cuda")) return;
  const Kernel kernel = (on_hip ? Kernel::hip : Kernel::cuda)("step", axpy_in_cuda);
  check_axpy(kernel, true);
  const KernelOutput y({3}, f32);
  const auto call = [&](const std::vector<KernelArgument>& arguments) {
    kernel(arguments, {{1}, {3}, 12})[0].realize();
  };
  CHECK_FAILS(call({y, 1.0F, x}), CompileError, "step must have 3 parameters");
  CHECK_FAILS(call({y, 1.0, x, 3}), CompileError, "parameter 1 of step must take a number in f64");
  CHECK_FAILS(call({y, 1.0F, x.cast(i32), 3}), CompileError, "parameter 2 of step must take a pointer to const i32");
  CHECK_FAILS(call({x, 1.0F, y, 3}), CompileError, "parameter 0 of step must take a pointer to const f32");
  CHECK_FAILS(kernel({y, 1.0F, x, 3}, {{1}, {5000}})[0].realize(), DeviceError, "LaunchKernel");
  CHECK_FAILS(Kernel(axpy)({y, 1, x, 3}), DeviceError, "is for the CPU");
}
