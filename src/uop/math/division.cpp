// Division that rounds down, and its remainder.
#include "uop/infer.h"
#include "uop/math/functions.h"

namespace mind::uop::math {
namespace {

bool may_equal(const UOp& x, int64_t value) {
  if (x.is(Op::Const)) return equals(x, value);  // a u64 has no bounds
  return x.bounds().min <= value && value <= x.bounds().max;
}

bool may_be_negative(const UOp& x) { return is_signed(x.dtype()) && x.bounds().min < 0; }

bool may_overflow(const UOp& dividend, const UOp& divisor) {
  const DType dtype = dividend.dtype();
  return is_signed(dtype) && dtype != index_type && may_equal(dividend, bounds_of(dtype).min) && may_equal(divisor, -1);
}

/// Where the hardware would trap, this is 1: the remainder is then right, and so is the least integer over -1.
UOp safe_divisor(const UOp& dividend, const UOp& divisor) {
  UOp safe = may_equal(divisor, 0) ? where(equal(divisor, 0), 1, divisor) : divisor;
  if (!may_overflow(dividend, divisor)) return safe;
  return where(equal(dividend, bounds_of(dividend.dtype()).min) & equal(divisor, -1), 1, safe);
}

/// Whether truncating rounded the quotient up.
UOp rounded_up(const UOp& remainder, const UOp& divisor) {
  if (is_integer(divisor.dtype()) && !may_be_negative(divisor)) return remainder < 0;
  return where(divisor < 0, remainder > 0, remainder < 0);
}

/// Each takes a mantissa's worth of bits off the quotient. Six suffice for any quotient that an f32 can hold.
constexpr int remainder_steps = 6;

}  // namespace

UOp truncated_remainder(const UOp& dividend, const UOp& divisor) {
  if (is_integer(dividend.dtype())) return binary(Op::Rem, dividend, safe_divisor(dividend, divisor));
  // Every step is exact: what a rounded quotient leaves over is always a float.
  const UOp size = magnitude(dividend), modulus = magnitude(divisor);
  UOp rest = size;
  for (int step = 0; step < remainder_steps; ++step) rest = residual(-round(rest / modulus), modulus, rest);
  rest = where(magnitude(rest) < modulus, where(rest < 0, rest + modulus, rest), not_a_number);
  return where(size < modulus, dividend, flip_sign(rest, dividend));
}

Division divide_integers(const UOp& dividend, const UOp& divisor) {
  const UOp safe = safe_divisor(dividend, divisor);
  UOp quotient = dividend / safe, remainder = binary(Op::Rem, dividend, safe);
  if (may_be_negative(dividend) || may_be_negative(divisor)) {
    const UOp adjust = rounded_up(remainder, divisor);
    quotient = quotient - cast(adjust, quotient.dtype());
    remainder = remainder + where(adjust, divisor, 0);
  }
  return {may_equal(divisor, 0) ? where(equal(divisor, 0), 0, quotient) : quotient, remainder};
}

Division divide_floats(const UOp& dividend, const UOp& divisor) {
  const UOp rest = truncated_remainder(dividend, divisor), adjust = rounded_up(rest, divisor);
  // Whole but for rounding errors. It is snapped to the nearest integer with ties down, as PyTorch does.
  const UOp nearly = (dividend - rest) / divisor - cast(adjust, rest.dtype()), below = floor(nearly);
  const UOp whole = where(nearly - below > 0.5, below + 1, below);
  const UOp ratio = dividend / divisor;
  const UOp out_of_steps = is_nan(rest) & (magnitude(dividend) < infinity);
  const UOp quotient = where(equal(nearly, 0), ratio * 0, whole);
  return {where(equal(divisor, 0) | out_of_steps, ratio, quotient), where(adjust, rest + divisor, rest)};
}

}  // namespace mind::uop::math
