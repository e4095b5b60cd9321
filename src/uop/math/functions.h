// The definitions behind `expand`. All are free of branches and loads, and floats are f32 or f64 unless stated.
//
// Subnormals, infinities, NaN and signed zeros behave as in C. No f32 function uses f64. Over the whole range, errors
// stay below these bounds, in units in the last place. They are measured, not proved, and the tests assert them.
//
//     1    exp, exp2, log2, log10, sin, cos, pow
//     1.5  log, log1p, tan, asin, acos, cosh, asinh, atanh, hypot
//     2    expm1, atan2, sinh, acosh; tanh and erf in f32
//     2.5  erfc; tanh and erf in f64
#pragma once

#include "uop/math/floating.h"

namespace mind::uop::math {

// exponential.cpp
UOp exp(const UOp& x);
/// Slower, and exact wherever the result is a float. `low` may be anything once `high` is out of range.
UOp exp(const Pair& x);
UOp exp2(const UOp& x);
UOp expm1(const UOp& x);
UOp sinh(const UOp& x);
UOp cosh(const UOp& x);
UOp tanh(const UOp& x);
UOp erf(const UOp& x);
UOp erfc(const UOp& x);

// logarithm.cpp
UOp log(const UOp& x);
/// With enough extra bits for `pow`. `low` means nothing unless `high` is finite.
Pair precise_log(const UOp& x);
UOp log2(const UOp& x);
UOp log10(const UOp& x);
UOp log1p(const UOp& x);
UOp asinh(const UOp& x);
UOp acosh(const UOp& x);
UOp atanh(const UOp& x);

// power.cpp
UOp float_pow(const UOp& base, const UOp& exponent);
/// Wraps. A negative exponent gives 0, unless the base is 1 or -1.
UOp integer_pow(const UOp& base, const UOp& exponent);
UOp hypot(const UOp& a, const UOp& b);

// trigonometric.cpp
UOp sin(const UOp& x);
UOp cos(const UOp& x);
UOp tan(const UOp& x);

// inverse_trigonometric.cpp
UOp asin(const UOp& x);
UOp acos(const UOp& x);
UOp atan2(const UOp& y, const UOp& x);

// rounding.cpp
/// Ties go to the even integer.
UOp round(const UOp& x);
UOp floor(const UOp& x);
UOp ceil(const UOp& x);

// division.cpp
struct Division {
  /// Rounded down, so that the remainder takes the divisor's sign.
  UOp quotient, remainder;
};
/// Division by zero gives zeros, and the least integer over -1 wraps.
Division divide_integers(const UOp& dividend, const UOp& divisor);
/// PyTorch's `floor_divide` and `remainder`, to the bit, while the quotient is below 2^128 in f32 and 2^300 in f64.
/// Beyond that the quotient is still right, and the remainder is either right or NaN.
Division divide_floats(const UOp& dividend, const UOp& divisor);
/// C's fmod within those limits, or its % of integers, which gives 0 for a divisor of 0.
UOp truncated_remainder(const UOp& dividend, const UOp& divisor);

// conversion.cpp
/// To an integer type, towards zero. Saturates, and NaN gives 0.
UOp saturate(const UOp& x, DType dtype);
/// From a small float to f32.
UOp widen(const UOp& x);
/// From f32 to the nearest small float, ties to even. f8e4m3 has no infinity, and overflows to NaN.
UOp narrow(const UOp& x, DType dtype);

// random.cpp
/// Threefry-2x32 with 20 rounds. Each u64 holds two words, the first in its low half.
UOp threefry(const UOp& counter, const UOp& key);

}  // namespace mind::uop::math
