// Arithmetic, reductions and indexing. Results, type promotion and gradients follow PyTorch.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "mind/tensor.h"

namespace mind {

/// A tensor, a C++ number or an extent. A number takes the type of the tensor beside it, unless it is of a higher kind.
class Operand {
 public:
  Operand(Tensor tensor) : tensor_(std::move(tensor)) {}
  Operand(Scalar number) : number_(number) {}
  template <detail::Number T>
  Operand(T number) : number_(number) {}
  Operand(Dim extent) : extent_(std::move(extent)) {}

 private:
  friend struct detail::Access;
  Tensor tensor_;
  std::optional<Scalar> number_;
  std::optional<Dim> extent_;
};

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

[[nodiscard]] Tensor exp(const Tensor& x);
[[nodiscard]] Tensor log(const Tensor& x);
[[nodiscard]] Tensor sqrt(const Tensor& x);
[[nodiscard]] Tensor rsqrt(const Tensor& x);
[[nodiscard]] Tensor sin(const Tensor& x);
[[nodiscard]] Tensor cos(const Tensor& x);
[[nodiscard]] Tensor tanh(const Tensor& x);
[[nodiscard]] Tensor erf(const Tensor& x);
[[nodiscard]] Tensor abs(const Tensor& x);
[[nodiscard]] Tensor floor(const Tensor& x);
[[nodiscard]] Tensor ceil(const Tensor& x);
/// Halves go to the even neighbour.
[[nodiscard]] Tensor round(const Tensor& x);
[[nodiscard]] Tensor sigmoid(const Tensor& x);
[[nodiscard]] Tensor relu(const Tensor& x);
[[nodiscard]] Tensor silu(const Tensor& x);
[[nodiscard]] Tensor elu(const Tensor& x);
[[nodiscard]] Tensor gelu(const Tensor& x);
[[nodiscard]] Tensor gelu_tanh(const Tensor& x);

// Over all axes, or over those given. An empty list reduces nothing.
[[nodiscard]] Tensor sum(const Tensor& x);
[[nodiscard]] Tensor sum(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor prod(const Tensor& x);
[[nodiscard]] Tensor prod(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor mean(const Tensor& x);
[[nodiscard]] Tensor mean(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor max(const Tensor& x);
[[nodiscard]] Tensor max(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor min(const Tensor& x);
[[nodiscard]] Tensor min(const Tensor& x, const Axes& axes, bool keepdim = false);
/// Unbiased.
[[nodiscard]] Tensor var(const Tensor& x);
[[nodiscard]] Tensor var(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor logsumexp(const Tensor& x);
[[nodiscard]] Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdim = false);
/// The first of equal values; NaN wins.
[[nodiscard]] Tensor argmax(const Tensor& x);
[[nodiscard]] Tensor argmax(const Tensor& x, int axis);
[[nodiscard]] Tensor argmin(const Tensor& x);
[[nodiscard]] Tensor argmin(const Tensor& x, int axis);
[[nodiscard]] Tensor cumsum(const Tensor& x, int axis);

/// Vectors, matrices, and batches that broadcast.
[[nodiscard]] Tensor matmul(const Tensor& a, const Tensor& b);

// Negative indices count from the end. One out of range throws IndexError at the next read or `synchronize`, and
// assignments until then are not applied.
/// Replaces `axis` by the axes of `indices`.
[[nodiscard]] Tensor take(const Tensor& x, const Tensor& indices, int axis = 0);
/// Shaped as `indices`, each of which replaces its own position along `axis`.
[[nodiscard]] Tensor gather(const Tensor& x, int axis, const Tensor& indices);

[[nodiscard]] Tensor concat(const std::vector<Tensor>& parts, int axis = 0);
/// A pair for each axis, from the first. A negative amount crops.
[[nodiscard]] Tensor pad(const Tensor& x, const std::vector<std::pair<int64_t, int64_t>>& before_after_per_axis,
                         Scalar value = 0);

}  // namespace mind
