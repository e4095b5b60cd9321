#include "uop/math/floating.h"

#include <ranges>

namespace mind::uop::math {

UOp magnitude(const UOp& x) { return bitcast(unsigned_bits(x) & (format_of(x.dtype()).sign_mask() - 1), x.dtype()); }

UOp flip_sign(const UOp& x, const UOp& sign) {
  return bitcast(unsigned_bits(x) ^ (unsigned_bits(sign) & format_of(x.dtype()).sign_mask()), x.dtype());
}

UOp Polynomial::operator()(const UOp& x) const {
  UOp sum;
  for (const double coefficient : std::views::reverse(x.dtype() == f32 ? for_f32 : for_f64)) {
    sum = sum ? fma(sum, x, coefficient) : constant(x.dtype(), coefficient);
  }
  return sum;
}

Pair Precise::as(DType dtype) const {
  const double rounded = dtype == f32 ? static_cast<float>(high) : high;
  return {constant(dtype, rounded), constant(dtype, high - rounded + low)};
}

Pair exact_sum(const UOp& large, const UOp& small) {
  const UOp sum = large + small;
  return {sum, (large - sum) + small};
}

Pair exact_sum_in_any_order(const UOp& a, const UOp& b) {
  const UOp a_is_larger = magnitude(a) > magnitude(b);
  return exact_sum(where(a_is_larger, a, b), where(a_is_larger, b, a));
}

Pair exact_product(const UOp& a, const UOp& b) {
  const UOp product = a * b;
  return {product, residual(a, b, -product)};
}

Pair add(const Pair& large, const Pair& small) {
  const auto [high, low] = exact_sum(large.high, small.high);
  return {high, low + (large.low + small.low)};
}

Pair multiply(const Pair& a, const Pair& b) {
  const auto [high, low] = multiply(a, b.high);
  return {high, fma(a.high, b.low, low)};
}

Pair multiply(const Pair& a, const UOp& b) {
  const auto [high, low] = exact_product(a.high, b);
  return {high, fma(a.low, b, low)};
}

Pair divide(const Pair& a, const Pair& b) {
  const UOp quotient = a.high / b.high;
  return {quotient, fma(-quotient, b.low, residual(-quotient, b.high, a.high) + a.low) / b.high};
}

}  // namespace mind::uop::math
