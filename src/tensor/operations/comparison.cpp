// Comparisons and tests, and the operations that choose among their operands.
#include <cmath>

#include "mind/elementwise.h"
#include "mind/reductions.h"
#include "tensor/check.h"
#include "tensor/operands.h"
#include "tensor/operations/formulas.h"
#include "uop/math/floating.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

Tensor compare(const char* operation, const Operand& a, const Operand& b, UOp (*test)(const Term&, const Term&)) {
  const Operands pair(operation, {&a, &b});
  const DType dtype = pair.dtype() != u64 && pair.overflowing(pair.dtype()) ? i64 : pair.dtype();
  pair.forbid_overflow(dtype);
  return pair.finish(test(pair.as(0, dtype), pair.as(1, dtype)));
}

/// A test that no integer passes, or that every integer does.
Tensor classify(const char* operation, const Tensor& tensor, UOp (*test)(const UOp&)) {
  const UOp x = graph_of(tensor);
  return result(operation, test(cast(x, widened(floating(x.dtype())))));
}

Tensor logical(const char* operation, Op op, const Operand& a, const Operand& b) {
  const auto truth = [operation](const Operand& x) -> Operand {
    if (const auto& scalar = Access::number(x)) return scalar->as<bool>();
    if (Access::extent(x)) return x;
    return result(operation, cast(graph_of(Access::tensor(x)), bool_));
  };
  const Operand left = truth(a), right = truth(b);
  return Operands(operation, {&left, &right}).apply(op, bool_);
}

UOp checked_condition(const char* operation, const Tensor& condition) {
  UOp test = graph_of(condition);
  if (test.dtype() != bool_) {
    fail<DTypeError>("{}: the condition must be bool, not {}; compare it with 0", operation, name_of(test.dtype()));
  }
  return test;
}

/// `pick` returns one of its arguments, and the gradient goes to that one.
Tensor choose(const char* operation, const Operand& a, const Operand& b, UOp (*pick)(const UOp&, const UOp&)) {
  const Operands pair(operation, {&a, &b});
  pair.forbid_overflow(pair.dtype());
  return pair.compute(pair.dtype(), pick);
}

/// `x` where `inside`, `bound` where `outside`, and else a NaN that passes no gradient.
UOp bounded(const UOp& x, const UOp& bound, const UOp& inside, const UOp& outside) {
  return where(inside, x, is_float(x.dtype()) ? where(outside, bound, math::not_a_number) : bound);
}

UOp at_least(const UOp& x, const UOp& min) { return bounded(x, min, x >= min, x < min); }
UOp at_most(const UOp& x, const UOp& max) { return bounded(x, max, x <= max, x > max); }

double greatest_finite(DType dtype) {
  if (dtype == f8e4m3) return 448;  // it has no infinity, and uses that exponent too
  const math::Format format = math::format_of(dtype);
  return std::ldexp(2 - math::power_of_two(-format.mantissa_bits), format.bias());
}

/// Between integers.
UOp distance(const UOp& a, const UOp& b) { return cast(uop::maximum(a, b), u64) - cast(uop::minimum(a, b), u64); }

Tensor closeness(const char* operation, const Operand& a, const Operand& b, const CloseOptions& options) {
  if (!(options.rtol >= 0 && options.atol >= 0)) {
    fail<Error>("{}: rtol and atol must be at least 0, not {} and {}", operation, options.rtol, options.atol);
  }
  const Operands pair(operation, {&a, &b});
  // Integers are told apart in f64, or else as integers: f32 would take neighbours above 2^24 for equal.
  const DType dtype = is_float(pair.dtype()) ? pair.dtype() : widest_float(pair.device()), wide = widened(dtype);
  const UOp x = cast(pair.as(0, dtype), wide), y = cast(pair.as(1, dtype), wide);
  const bool whole = !is_float(pair.dtype()) && dtype != f64;
  const UOp error =
      whole ? cast(distance(pair.as(0, pair.dtype()), pair.as(1, pair.dtype())), wide) : unary(Op::Abs, x - y);
  const UOp allowed = pair.number(options.atol, wide) + pair.number(options.rtol, wide) * unary(Op::Abs, y);
  const UOp close = whole ? error <= allowed : equal(x, y) | (is_finite(error) & (error <= allowed));
  return pair.finish(options.equal_nan ? close | (is_nan(x) & is_nan(y)) : close);
}

}  // namespace

Tensor operator<(const Operand& a, const Operand& b) { return compare("<", a, b, uop::operator<); }
Tensor operator<=(const Operand& a, const Operand& b) { return compare("<=", a, b, uop::operator<=); }
Tensor operator>(const Operand& a, const Operand& b) { return compare(">", a, b, uop::operator>); }
Tensor operator>=(const Operand& a, const Operand& b) { return compare(">=", a, b, uop::operator>=); }
Tensor operator==(const Operand& a, const Operand& b) { return compare("==", a, b, uop::equal); }
Tensor operator!=(const Operand& a, const Operand& b) {
  return compare("!=", a, b, [](const Term& x, const Term& y) { return ~equal(x, y); });
}

Tensor isnan(const Tensor& x) { return classify("isnan", x, is_nan); }
Tensor isinf(const Tensor& x) { return classify("isinf", x, is_infinite); }
Tensor isfinite(const Tensor& x) { return classify("isfinite", x, is_finite); }
Tensor signbit(const Tensor& x) { return classify("signbit", x, has_sign_bit); }

Tensor logical_not(const Tensor& x) { return result("logical_not", ~cast(graph_of(x), bool_)); }
Tensor logical_and(const Operand& a, const Operand& b) { return logical("logical_and", Op::And, a, b); }
Tensor logical_or(const Operand& a, const Operand& b) { return logical("logical_or", Op::Or, a, b); }
Tensor logical_xor(const Operand& a, const Operand& b) { return logical("logical_xor", Op::Xor, a, b); }

Tensor isclose(const Operand& a, const Operand& b, const CloseOptions& options) {
  return closeness("isclose", a, b, options);
}

bool allclose(const Operand& a, const Operand& b, const CloseOptions& options) {
  return all(closeness("allclose", a, b, options)).item<bool>();
}

bool equal(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && all(compare("equal", a, b, uop::equal)).item<bool>();
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  const UOp test = checked_condition("where", condition);
  const Operands pair("where", {&a, &b}, test);
  pair.forbid_overflow(pair.dtype());
  return pair.finish(where(pair.fitted(test), pair.as(0, pair.dtype()), pair.as(1, pair.dtype())));
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) {
  const UOp test = checked_condition("masked_fill", mask);
  if (const Tensor& fill = Access::tensor(value); fill.defined() && fill.rank() > 0) {
    fail<ShapeError>("masked_fill: the value must be a scalar, not {}; use where()", shape_text(graph_of(fill)));
  }
  const Operand kept = x;
  const Operands pair("masked_fill", {&value, &kept}, test);
  const std::optional<Scalar>& scalar = Access::number(value);
  if (scalar && is_integer(x.dtype()) && !std::isfinite(scalar->as<double>())) {
    fail<DTypeError>("masked_fill: {} cannot hold {}; convert with cast(f32)", name_of(x.dtype()),
                     scalar->as<double>());
  }
  const UOp fill = scalar ? checked_fill("masked_fill", *scalar, x.dtype(), device_of(test)) : pair.as(0, x.dtype());
  return pair.finish(where(pair.fitted(test), fill, pair.as(1, x.dtype())));
}

Tensor fmax(const Operand& a, const Operand& b) {
  return choose("fmax", a, b, [](const UOp& x, const UOp& y) { return where((x >= y) | is_nan(y), x, y); });
}

Tensor fmin(const Operand& a, const Operand& b) {
  return choose("fmin", a, b, [](const UOp& x, const UOp& y) { return where((x <= y) | is_nan(y), x, y); });
}

Tensor clamp_min(const Tensor& x, const Operand& min) { return choose("clamp_min", x, min, at_least); }
Tensor clamp_max(const Tensor& x, const Operand& max) { return choose("clamp_max", x, max, at_most); }

Tensor clamp(const Tensor& x, const Operand& min, const Operand& max) {
  const Operand given = x;
  const Operands three("clamp", {&given, &min, &max});
  const DType dtype = three.dtype();
  three.forbid_overflow(dtype);
  const UOp v = three.wide(0, dtype), low = three.wide(1, dtype), high = three.wide(2, dtype);
  return three.finish(cast(named("clamp", at_most(at_least(v, low), high), {v, low, high}), dtype));
}

Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options) {
  if (!is_float(x.dtype())) return x.clone();
  const double greatest = greatest_finite(x.dtype());
  return real_function("nan_to_num", x, [&](const UOp& v) {
    const UOp end = where(v > 0, number_beside(x, options.posinf.value_or(greatest)),
                          number_beside(x, options.neginf.value_or(-greatest)));
    return where(is_finite(v), v, where(is_nan(v), number_beside(x, options.nan), end));
  });
}

}  // namespace mind
