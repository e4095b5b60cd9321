// Functions of each element. Results, type promotion and gradients follow PyTorch.
#pragma once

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

}  // namespace mind
