// The functions that only floats have. Integers become f32.
#include "mind/elementwise.h"
#include "tensor/operands.h"
#include "tensor/operations/formulas.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

Tensor real_op(const char* operation, const Tensor& x, Op op) {
  return real_function(operation, x, [op](const UOp& v) { return unary(op, v); });
}

template <class F>
Tensor real_function_of_two(const char* operation, const Operand& a, const Operand& b, F function) {
  const Operands pair(operation, {&a, &b});
  return pair.compute(floating(pair.dtype()), function);
}

UOp log_odds(const UOp& p) {
  // From 1/4 on, 2p - 1 is exact, so the result stays accurate near its zero.
  return logit_kind(where(p < 0.25, unary(Op::Log, p / (1 - p)), 2 * unary(Op::Atanh, 2 * p - 1)), {p});
}

UOp logit_adjoint(const UOp& y, const UOp& g, size_t) {
  const UOp& p = y[1];
  return where(is_nan(y), y, g / (p * (1 - p)));
}

}  // namespace

constexpr CompositeKind detail::logit_kind{"logit", logit_adjoint};
constexpr CompositeKind detail::sigmoid_kind{"sigmoid",
                                             [](const UOp& y, const UOp& g, size_t) { return g * (1 - y) * y; }};

Tensor exp(const Tensor& x) { return real_op("exp", x, Op::Exp); }
Tensor exp2(const Tensor& x) { return real_op("exp2", x, Op::Exp2); }
Tensor expm1(const Tensor& x) { return real_op("expm1", x, Op::Expm1); }
Tensor log(const Tensor& x) { return real_op("log", x, Op::Log); }
Tensor log2(const Tensor& x) { return real_op("log2", x, Op::Log2); }
Tensor log10(const Tensor& x) { return real_op("log10", x, Op::Log10); }
Tensor log1p(const Tensor& x) { return real_op("log1p", x, Op::Log1p); }
Tensor sqrt(const Tensor& x) { return real_op("sqrt", x, Op::Sqrt); }
Tensor sin(const Tensor& x) { return real_op("sin", x, Op::Sin); }
Tensor cos(const Tensor& x) { return real_op("cos", x, Op::Cos); }
Tensor tan(const Tensor& x) { return real_op("tan", x, Op::Tan); }
Tensor asin(const Tensor& x) { return real_op("asin", x, Op::Asin); }
Tensor acos(const Tensor& x) { return real_op("acos", x, Op::Acos); }
Tensor sinh(const Tensor& x) { return real_op("sinh", x, Op::Sinh); }
Tensor cosh(const Tensor& x) { return real_op("cosh", x, Op::Cosh); }
Tensor tanh(const Tensor& x) { return real_op("tanh", x, Op::Tanh); }
Tensor asinh(const Tensor& x) { return real_op("asinh", x, Op::Asinh); }
Tensor acosh(const Tensor& x) { return real_op("acosh", x, Op::Acosh); }
Tensor atanh(const Tensor& x) { return real_op("atanh", x, Op::Atanh); }
Tensor erf(const Tensor& x) { return real_op("erf", x, Op::Erf); }
Tensor erfc(const Tensor& x) { return real_op("erfc", x, Op::Erfc); }
Tensor sigmoid(const Tensor& x) { return real_function("sigmoid", x, logistic); }

Tensor rsqrt(const Tensor& x) {
  return real_function("rsqrt", x, [](const UOp& v) { return 1 / unary(Op::Sqrt, v); });
}

Tensor reciprocal(const Tensor& x) {
  return real_function("reciprocal", x, [](const UOp& v) { return 1 / v; });
}

Tensor atan(const Tensor& x) {
  return real_function("atan", x, [](const UOp& v) { return binary(Op::Atan2, v, 1); });
}

Tensor logit(const Tensor& x, std::optional<double> eps) {
  return real_function("logit", x, [&](const UOp& p) {
    if (!eps) return log_odds(p);
    const UOp low = number_beside(x, *eps), high = 1 - low;
    return log_odds(where(p < low, low, where(p > high, high, p)));
  });
}

Tensor atan2(const Operand& y, const Operand& x) {
  return real_function_of_two("atan2", y, x, [](const UOp& u, const UOp& v) { return binary(Op::Atan2, u, v); });
}

Tensor hypot(const Operand& a, const Operand& b) {
  return real_function_of_two("hypot", a, b, [](const UOp& u, const UOp& v) { return binary(Op::Hypot, u, v); });
}

Tensor logaddexp(const Operand& a, const Operand& b) { return real_function_of_two("logaddexp", a, b, log_add_exp); }

Tensor copysign(const Operand& magnitude, const Operand& sign) {
  return real_function_of_two("copysign", magnitude, sign, [](const UOp& u, const UOp& v) {
    return where(has_sign_bit(v), -unary(Op::Abs, u), unary(Op::Abs, u));
  });
}

Tensor xlogy(const Operand& x, const Operand& y) {
  return real_function_of_two("xlogy", x, y, [](const UOp& u, const UOp& v) {
    // Only the logarithms that would spoil the zero are replaced: the others are the gradient for x.
    const UOp spoils = equal(u, 0) & ((v <= 0) | is_infinite(v)), product = u * unary(Op::Log, where(spoils, 1, v));
    return where(equal(u, 0), product + 0, product);  // never -0
  });
}

}  // namespace mind
