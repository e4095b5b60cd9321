#include "tensor/operations/random.h"

#include <cmath>
#include <numbers>

#include "mind/elementwise.h"
#include "mind/modes.h"
#include "mind/random.h"
#include "tensor/check.h"
#include "tensor/operations/ordering.h"
#include "tensor/promotion.h"
#include "tensor/thread_state.h"
#include "tensor/trace.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/tensors.h"

namespace mind {
namespace detail {
namespace {

using namespace uop;

UOp random_bits(const UOps& shape, const UOp& key) {
  return reshape(binary(Op::Threefry, positions({product_of(shape)}, 0, u64), key), shape);
}

int significant_bits(DType dtype) {
  return dtype == f64 ? 53 : dtype == f32 ? 24 : dtype == f16 ? 11 : dtype == bf16 ? 8 : dtype == f8e4m3 ? 4 : 3;
}

/// From the top bits.
UOp unit_interval(const UOp& bits, DType dtype) {
  const int digits = significant_bits(dtype);
  const UOp whole = cast(bits >> (64 - digits), dtype == f64 ? i64 : i32);
  return cast(cast(whole, dtype == f64 ? f64 : f32) * std::ldexp(1.0, -digits), dtype);
}

/// Box and Muller's transform.
UOp gaussian(const UOps& shape, DType dtype, device::Device& device) {
  const DType wide = dtype == f64 ? f64 : f32;
  const UOp key = next_key(device), bits = random_bits(shape, key);
  const UOp other_bits = wide == f64 ? random_bits(shape, ~key) : bits << 32;
  const UOp radius = unary(Op::Sqrt, -2 * unary(Op::Log, 1 - unit_interval(bits, wide)));
  return cast(radius * unary(Op::Cos, 2 * std::numbers::pi * unit_interval(other_bits, wide)), dtype);
}

exec::Context& stream_outside_jit(const char* operation) {
  if (current_trace_id() != 0) fail<TraceError>("{}: a replay would not repeat it; call it outside jit", operation);
  return current_context();
}

using Distribution = decltype(uniform);

UOp drawn(const char* operation, Distribution distribution, const UOps& shape, DType dtype, device::Device& device) {
  check_dtype(operation, dtype);
  if (!is_float(dtype)) fail<DTypeError>("{}: makes floats, not {}", operation, name_of(dtype));
  return distribution(shape, dtype, device);
}

Tensor draw(const char* operation, Distribution distribution, const Shape& shape, DType dtype) {
  device::Device& device = current_context().default_device();
  return result(operation, drawn(operation, distribution, checked_shape(operation, shape), dtype, device));
}

Tensor draw_like(const char* operation, Distribution distribution, const Tensor& tensor, std::optional<DType> dtype) {
  const UOp x = graph_of(tensor);
  return result(operation, drawn(operation, distribution, x.shape(), dtype.value_or(x.dtype()), device_of(x)));
}

/// Every integer from `least` to `greatest` must be exact in the type.
void require_exact(const char* operation, DType dtype, int64_t least, int64_t greatest) {
  check_dtype(operation, dtype);
  const int64_t reach = is_float(dtype) ? int64_t{1} << significant_bits(dtype) : 1;
  const bool fits = is_integer(dtype) ? holds(dtype, least) && holds(dtype, greatest)
                                      : least >= (dtype == bool_ ? 0 : -reach) && greatest <= reach;
  if (!fits) {
    fail<DTypeError>("{}: {} cannot hold every integer from {} to {}", operation, name_of(dtype), least, greatest);
  }
}

void check_deviation(double stddev) {
  if (!(stddev >= 0)) fail<Error>("normal: the standard deviation cannot be {}", stddev);
}

}  // namespace

UOp next_key(device::Device& device) {
  if (Trace* trace = thread_state().trace) {
    const auto [seed, draw] = trace->next_draw(device);
    return binary(Op::Threefry, draw, seed);
  }
  const exec::Draw draw = current_context().reserve_draws(1);
  return binary(Op::Threefry, number(draw.number, u64, device), number(draw.seed, u64, device));
}

UOp uniform_at(const UOp& places, const UOp& key, DType dtype) {
  return unit_interval(binary(Op::Threefry, places, key), dtype);
}

UOp uniform(const UOps& shape, DType dtype, device::Device& device) {
  return unit_interval(random_bits(shape, next_key(device)), dtype);
}

}  // namespace detail

using namespace detail;

Tensor rand(const Shape& shape, DType dtype) { return draw("rand", uniform, shape, dtype); }
Tensor randn(const Shape& shape, DType dtype) { return draw("randn", gaussian, shape, dtype); }
Tensor rand_like(const Tensor& x, std::optional<DType> dtype) { return draw_like("rand_like", uniform, x, dtype); }
Tensor randn_like(const Tensor& x, std::optional<DType> dtype) { return draw_like("randn_like", gaussian, x, dtype); }

Tensor randint(int64_t high, const Shape& shape, DType dtype) { return randint(0, high, shape, dtype); }

Tensor randint(int64_t low, int64_t high, const Shape& shape, DType dtype) {
  if (low >= high) fail<Error>("randint: no integer is at least {} and less than {}", low, high);
  require_exact("randint", dtype, low, high - 1);
  const UOps extents = checked_shape("randint", shape);
  device::Device& device = current_context().default_device();
  const UOp choices = number(static_cast<uint64_t>(high) - static_cast<uint64_t>(low), u64, device);
  const UOp offset = bitcast(binary(Op::Rem, random_bits(extents, next_key(device)), choices), i64);
  return result("randint", cast(offset + number(low, i64, device), dtype));
}

Tensor randperm(const Dim& count, DType dtype) {
  const UOp length = checked_shape("randperm", {count})[0];
  require_exact("randperm", dtype, 0, std::max<int64_t>(length.bounds().max - 1, 0));
  device::Device& device = current_context().default_device();
  // Threefry is a permutation of its counter, so no two keys tie.
  const UOp keys = bitcast(random_bits({index(1), length}, next_key(device)), i64);
  return result("randperm", cast(reshape(order_of(keys, length, device), {length}), dtype), &device);
}

Tensor bernoulli(const Tensor& probabilities) {
  const UOp chance = graph_of(probabilities.detach());
  require_float("bernoulli", chance);
  const DType wide = widened(chance.dtype());
  return result("bernoulli",
                cast(uniform(chance.shape(), wide, device_of(chance)) < cast(chance, wide), chance.dtype()));
}

Tensor normal(double mean, double stddev, const Shape& shape, DType dtype) {
  check_deviation(stddev);
  return (draw("normal", gaussian, shape, widened(dtype)) * stddev + mean).cast(dtype);
}

Tensor normal(const Operand& mean, const Operand& stddev) {
  if (const std::optional<Scalar>& number = Access::number(stddev)) check_deviation(number->as<double>());
  const NoGrad untracked;
  const Tensor like = mean + stddev;
  return (draw_like("normal", gaussian, like, widened(like.dtype())) * stddev + mean).cast(like.dtype());
}

void manual_seed(uint64_t seed) { stream_outside_jit("manual_seed").restart_draws({seed, 0}); }

RandomState get_rng_state() {
  const exec::Draw next = stream_outside_jit("get_rng_state").reserve_draws(0);
  return {next.seed, next.number};
}

void set_rng_state(RandomState state) { stream_outside_jit("set_rng_state").restart_draws({state.seed, state.draws}); }

}  // namespace mind
