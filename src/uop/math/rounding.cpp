// Rounding a float to a whole number.
#include "uop/math/functions.h"

namespace mind::uop::math {

UOp round(const UOp& x) {
  // From here on every float is whole, so adding this to a smaller one rounds it.
  const double whole = power_of_two(format_of(x.dtype()).mantissa_bits);
  const UOp size = magnitude(x);
  return where(size < whole, flip_sign((size + whole) - whole, x), x);
}

UOp floor(const UOp& x) {
  const UOp nearest = round(x);
  return where(nearest > x, nearest - 1, nearest);
}

UOp ceil(const UOp& x) { return -floor(-x); }

}  // namespace mind::uop::math
