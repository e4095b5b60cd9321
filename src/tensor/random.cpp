#include "tensor/random.h"

#include <cmath>
#include <numbers>

#include "mind/random.h"
#include "tensor/check.h"
#include "tensor/thread_state.h"
#include "tensor/trace.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/tensors.h"

namespace mind {
namespace detail {
namespace {

using namespace uop;

UOp next_key(device::Device& device) {
  if (Trace* trace = thread_state().trace) {
    const auto [seed, draw] = trace->next_draw(device);
    return binary(Op::Threefry, draw, seed);
  }
  const exec::Draw draw = current_context().reserve_draws(1);
  return binary(Op::Threefry, number(draw.number, u64, device), number(draw.seed, u64, device));
}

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
UOp normal(const UOps& shape, DType dtype, device::Device& device) {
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

Tensor draw(const char* operation, decltype(uniform) distribution, const Shape& shape, DType dtype) {
  check_dtype(operation, dtype);
  if (!is_float(dtype)) fail<DTypeError>("{}: makes floats, not {}", operation, name_of(dtype));
  return result(operation, distribution(checked_shape(operation, shape), dtype, current_context().default_device()));
}

}  // namespace

UOp uniform(const UOps& shape, DType dtype, device::Device& device) {
  return unit_interval(random_bits(shape, next_key(device)), dtype);
}

}  // namespace detail

Tensor rand(const Shape& shape, DType dtype) { return detail::draw("rand", detail::uniform, shape, dtype); }
Tensor randn(const Shape& shape, DType dtype) { return detail::draw("randn", detail::normal, shape, dtype); }

void manual_seed(uint64_t seed) { detail::stream_outside_jit("manual_seed").restart_draws({seed, 0}); }

RandomState get_rng_state() {
  const exec::Draw next = detail::stream_outside_jit("get_rng_state").reserve_draws(0);
  return {next.seed, next.number};
}

void set_rng_state(RandomState state) {
  detail::stream_outside_jit("set_rng_state").restart_draws({state.seed, state.draws});
}

}  // namespace mind
