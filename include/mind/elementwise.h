// Functions of each element. Results, type promotion and gradients follow PyTorch.
#pragma once

#include <optional>

#include "mind/operand.h"
#include "mind/tensor.h"

namespace mind {

// These broadcast. `/` divides exactly, even integers; `%` takes the divisor's sign, and goes with floor_div.
// Integer division by zero gives 0, and signed integers wrap.
[[nodiscard]] Tensor operator+(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator-(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator*(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator/(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator%(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator<(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator<=(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator>(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator>=(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator==(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator!=(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator&(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator|(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator^(const Operand& a, const Operand& b);
[[nodiscard]] Tensor operator-(const Tensor& x);
[[nodiscard]] Tensor operator~(const Tensor& x);
[[nodiscard]] Tensor floor_div(const Operand& a, const Operand& b);
[[nodiscard]] Tensor maximum(const Operand& a, const Operand& b);
[[nodiscard]] Tensor minimum(const Operand& a, const Operand& b);
[[nodiscard]] Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
// One side must be a tensor, so that pow of two numbers stays <cmath>'s.
[[nodiscard]] Tensor pow(const Tensor& base, const Tensor& exponent);
[[nodiscard]] Tensor pow(const Tensor& base, Scalar exponent);
[[nodiscard]] Tensor pow(Scalar base, const Tensor& exponent);

// These rebind the handle; `assign` changes the tensor.
inline Tensor& operator+=(Tensor& a, const Operand& b) { return a = a + b; }
inline Tensor& operator-=(Tensor& a, const Operand& b) { return a = a - b; }
inline Tensor& operator*=(Tensor& a, const Operand& b) { return a = a * b; }
inline Tensor& operator/=(Tensor& a, const Operand& b) { return a = a / b; }
inline Tensor& operator%=(Tensor& a, const Operand& b) { return a = a % b; }
inline Tensor& operator&=(Tensor& a, const Operand& b) { return a = a & b; }
inline Tensor& operator|=(Tensor& a, const Operand& b) { return a = a | b; }
inline Tensor& operator^=(Tensor& a, const Operand& b) { return a = a ^ b; }

// Integers and bools give f32.
[[nodiscard]] Tensor exp(const Tensor& x);
[[nodiscard]] Tensor exp2(const Tensor& x);
[[nodiscard]] Tensor expm1(const Tensor& x);
[[nodiscard]] Tensor log(const Tensor& x);
[[nodiscard]] Tensor log2(const Tensor& x);
[[nodiscard]] Tensor log10(const Tensor& x);
[[nodiscard]] Tensor log1p(const Tensor& x);
[[nodiscard]] Tensor sqrt(const Tensor& x);
[[nodiscard]] Tensor rsqrt(const Tensor& x);
[[nodiscard]] Tensor reciprocal(const Tensor& x);
[[nodiscard]] Tensor sin(const Tensor& x);
[[nodiscard]] Tensor cos(const Tensor& x);
[[nodiscard]] Tensor tan(const Tensor& x);
[[nodiscard]] Tensor asin(const Tensor& x);
[[nodiscard]] Tensor acos(const Tensor& x);
[[nodiscard]] Tensor atan(const Tensor& x);
[[nodiscard]] Tensor sinh(const Tensor& x);
[[nodiscard]] Tensor cosh(const Tensor& x);
[[nodiscard]] Tensor tanh(const Tensor& x);
[[nodiscard]] Tensor asinh(const Tensor& x);
[[nodiscard]] Tensor acosh(const Tensor& x);
[[nodiscard]] Tensor atanh(const Tensor& x);
[[nodiscard]] Tensor erf(const Tensor& x);
[[nodiscard]] Tensor erfc(const Tensor& x);
[[nodiscard]] Tensor sigmoid(const Tensor& x);
/// The inverse of sigmoid. With `eps`, x is first clamped to [eps, 1 - eps].
[[nodiscard]] Tensor logit(const Tensor& x, std::optional<double> eps = {});
[[nodiscard]] Tensor atan2(const Operand& y, const Operand& x);
[[nodiscard]] Tensor hypot(const Operand& a, const Operand& b);
[[nodiscard]] Tensor logaddexp(const Operand& a, const Operand& b);
[[nodiscard]] Tensor copysign(const Operand& magnitude, const Operand& sign);
/// x * log(y), and 0 where x is.
[[nodiscard]] Tensor xlogy(const Operand& x, const Operand& y);
/// start + weight * (end - start), of floats. Exact at weights of 0 and 1.
[[nodiscard]] Tensor lerp(const Tensor& start, const Tensor& end, const Operand& weight);

// These keep the type.
[[nodiscard]] Tensor abs(const Tensor& x);
[[nodiscard]] Tensor square(const Tensor& x);
/// -1, 0 or 1. NaN gives 0.
[[nodiscard]] Tensor sign(const Tensor& x);
[[nodiscard]] Tensor floor(const Tensor& x);
[[nodiscard]] Tensor ceil(const Tensor& x);
[[nodiscard]] Tensor trunc(const Tensor& x);
/// Halves go to the even neighbour.
[[nodiscard]] Tensor round(const Tensor& x);
/// x - trunc(x), of floats.
[[nodiscard]] Tensor frac(const Tensor& x);

/// The remainder that takes the sign of `a`.
[[nodiscard]] Tensor fmod(const Operand& a, const Operand& b);
// As maximum and minimum, but a NaN loses to a number.
[[nodiscard]] Tensor fmax(const Operand& a, const Operand& b);
[[nodiscard]] Tensor fmin(const Operand& a, const Operand& b);
/// Where `min` exceeds `max`, the result is `max`.
[[nodiscard]] Tensor clamp(const Tensor& x, const Operand& min, const Operand& max);
[[nodiscard]] Tensor clamp_min(const Tensor& x, const Operand& min);
[[nodiscard]] Tensor clamp_max(const Tensor& x, const Operand& max);
/// `value`, a number or a scalar tensor, wherever `mask` is true. Keeps the type of `x`.
[[nodiscard]] Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value);

struct NanToNumOptions {
  double nan = 0;
  /// By default, the greatest and the least finite value of the type.
  std::optional<double> posinf = {}, neginf = {};
};
[[nodiscard]] Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options = {});

// A count that is negative, or not below the type's width, shifts every bit out. Signed integers keep their sign when
// shifted right. There is no `<<` for this: that prints.
[[nodiscard]] Tensor bitwise_left_shift(const Operand& x, const Operand& count);
[[nodiscard]] Tensor bitwise_right_shift(const Operand& x, const Operand& count);

// These give bools. In the logical ones, whatever is not zero is true.
[[nodiscard]] Tensor isnan(const Tensor& x);
[[nodiscard]] Tensor isinf(const Tensor& x);
[[nodiscard]] Tensor isfinite(const Tensor& x);
[[nodiscard]] Tensor signbit(const Tensor& x);
[[nodiscard]] Tensor logical_not(const Tensor& x);
[[nodiscard]] Tensor logical_and(const Operand& a, const Operand& b);
[[nodiscard]] Tensor logical_or(const Operand& a, const Operand& b);
[[nodiscard]] Tensor logical_xor(const Operand& a, const Operand& b);

struct CloseOptions {
  double rtol = 1e-5, atol = 1e-8;
  bool equal_nan = false;
};
/// |a - b| <= atol + rtol * |b|. An infinity is close only to itself.
[[nodiscard]] Tensor isclose(const Operand& a, const Operand& b, const CloseOptions& options = {});
// These two wait for the answer, as `item` does.
[[nodiscard]] bool allclose(const Operand& a, const Operand& b, const CloseOptions& options = {});
/// The same shape, and equal elements.
[[nodiscard]] bool equal(const Tensor& a, const Tensor& b);

}  // namespace mind
