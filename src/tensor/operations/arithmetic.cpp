// Arithmetic, rounding and bitwise operations: those whose result has the type of their operands.
#include "mind/elementwise.h"
#include "tensor/check.h"
#include "tensor/operands.h"
#include "tensor/operations/formulas.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

/// `on_bools` is what the operation means for bools, if anything.
Tensor arithmetic(const char* operation, Op op, std::optional<Op> on_bools, const Operand& a, const Operand& b) {
  const Operands pair(operation, {&a, &b});
  // Only these give the right low bits from a number that has wrapped.
  if (op != Op::Add && op != Op::Sub && op != Op::Mul) pair.forbid_overflow(pair.dtype());
  if (pair.dtype() != bool_) return pair.apply(op, pair.dtype());
  if (!on_bools) fail<DTypeError>("{}: is not defined for bools; convert with cast()", operation);
  return pair.apply(*on_bools, bool_);
}

Tensor bitwise(const char* operation, Op op, const Operand& a, const Operand& b) {
  const Operands pair(operation, {&a, &b});
  if (is_float(pair.dtype())) fail<DTypeError>("{}: needs integers or bools, not {}", operation, name_of(pair.dtype()));
  return pair.apply(op, pair.dtype());
}

Tensor shift(const char* operation, Op op, const Operand& x, const Operand& count) {
  const Operands pair(operation, {&x, &count});
  const DType dtype = pair.dtype();
  if (!is_integer(dtype)) fail<DTypeError>("{}: needs integers, not {}", operation, name_of(dtype));
  pair.forbid_overflow(dtype);
  return pair.compute(dtype, [&](const UOp& bits, const UOp& places) {
    const int last = size_of(dtype) * 8 - 1;
    const UOp in_range = equal(places & last, places), shifted = binary(op, bits, where(in_range, places, last));
    return op == Op::ShiftRight && is_signed(dtype) ? shifted : where(in_range, shifted, 0);
  });
}

}  // namespace

Tensor operator+(const Operand& a, const Operand& b) { return arithmetic("+", Op::Add, Op::Or, a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return arithmetic("-", Op::Sub, {}, a, b); }
Tensor operator*(const Operand& a, const Operand& b) { return arithmetic("*", Op::Mul, Op::And, a, b); }
Tensor operator%(const Operand& a, const Operand& b) { return arithmetic("%", Op::Mod, {}, a, b); }
Tensor floor_div(const Operand& a, const Operand& b) { return arithmetic("floor_div", Op::FloorDiv, {}, a, b); }
Tensor fmod(const Operand& a, const Operand& b) { return arithmetic("fmod", Op::Fmod, {}, a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return arithmetic("maximum", Op::Max, Op::Or, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return arithmetic("minimum", Op::Min, Op::And, a, b); }
Tensor operator&(const Operand& a, const Operand& b) { return bitwise("&", Op::And, a, b); }
Tensor operator|(const Operand& a, const Operand& b) { return bitwise("|", Op::Or, a, b); }
Tensor operator^(const Operand& a, const Operand& b) { return bitwise("^", Op::Xor, a, b); }

Tensor operator/(const Operand& a, const Operand& b) {
  const Operands pair("/", {&a, &b});
  return pair.apply(Op::Div, floating(pair.dtype()));
}

Tensor bitwise_left_shift(const Operand& x, const Operand& count) {
  return shift("bitwise_left_shift", Op::ShiftLeft, x, count);
}

Tensor bitwise_right_shift(const Operand& x, const Operand& count) {
  return shift("bitwise_right_shift", Op::ShiftRight, x, count);
}

Tensor pow(const Tensor& base, const Tensor& exponent) { return arithmetic("pow", Op::Pow, {}, base, exponent); }
Tensor pow(Scalar base, const Tensor& exponent) { return arithmetic("pow", Op::Pow, {}, base, exponent); }

Tensor pow(const Tensor& base, Scalar exponent) {
  const auto power = exponent.as<double>();
  if (!is_float(base.dtype())) {
    if (power < 0 && exponent.dtype() != f64) {
      throw DTypeError("pow: integers have no negative powers; cast to a float");
    }
  } else if (power == 2 || power == 3) {  // PyTorch's special cases
    return real_function("pow", base, [&](const UOp& x) { return power == 2 ? x * x : x * x * x; });
  } else if (power == -1 || power == -2) {
    return real_function("pow", base, [&](const UOp& x) { return 1 / (power == -1 ? x : x * x); });
  } else if (power == 0.5 || power == -0.5) {
    return power > 0 ? sqrt(base) : rsqrt(base);
  }
  return arithmetic("pow", Op::Pow, {}, base, exponent);
}

Tensor operator-(const Tensor& x) { return result("-", -not_bool("-", x)); }
Tensor abs(const Tensor& x) { return result("abs", unary(Op::Abs, not_bool("abs", x))); }
Tensor floor(const Tensor& x) { return result("floor", unary(Op::Floor, not_bool("floor", x))); }
Tensor ceil(const Tensor& x) { return result("ceil", unary(Op::Ceil, not_bool("ceil", x))); }
Tensor round(const Tensor& x) { return result("round", unary(Op::Round, not_bool("round", x))); }

Tensor operator~(const Tensor& x) {
  if (is_float(x.dtype())) fail<DTypeError>("~: needs integers or bools, not {}", name_of(x.dtype()));
  return result("~", ~graph_of(x));
}

Tensor trunc(const Tensor& x) { return result("trunc", truncated(not_bool("trunc", x))); }

Tensor frac(const Tensor& x) {
  require_float("frac", graph_of(x));
  return real_function("frac", x, [](const UOp& v) { return v - truncated(v); });
}

Tensor sign(const Tensor& x) {
  const UOp v = graph_of(x);
  return result("sign", v.dtype() == bool_ ? v : sign_of(v));
}

Tensor square(const Tensor& x) {
  const UOp v = cast(graph_of(x), x.dtype() == bool_ ? i64 : x.dtype());
  return result("square", v * v);
}

Tensor lerp(const Tensor& start, const Tensor& end, const Operand& weight) {
  const Operand from = start, to = end;
  const Operands three("lerp", {&from, &to, &weight});
  require_float("lerp", graph_of(start));
  const DType dtype = three.dtype();
  const UOp a = three.wide(0, dtype), b = three.wide(1, dtype), w = three.wide(2, dtype);
  const UOp nearer_start = unary(Op::Abs, w) < 0.5;
  return three.finish(cast(where(nearer_start, a, b) + where(nearer_start, w, w - 1) * (b - a), dtype));
}

}  // namespace mind
