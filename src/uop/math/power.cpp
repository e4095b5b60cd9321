// Powers: of floats through the logarithm, of integers by squaring. And the root of a sum of two squares.
#include <algorithm>
#include <bit>

#include "uop/math/functions.h"

namespace mind::uop::math {
namespace {

UOp is_whole(const UOp& x) { return equal(round(x), x); }

/// How many of the low bits may be set, short of a sign bit.
int significant_bits(const UOp& x) {
  if (x.dtype() == u64) return 64;
  // The lowest always counts: it gives the sign of a negative power of -1.
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(std::max<int64_t>(x.bounds().max, 1))));
}

}  // namespace

UOp float_pow(const UOp& base, const UOp& exponent) {
  const UOp size = magnitude(base);
  // These are the cases in which zero times infinity, or times NaN, counts as zero.
  const UOp is_one = equal(exponent, 0) | equal(size, 1);
  const UOp power = where(is_one, 1, exp(multiply(precise_log(size), exponent)));
  const UOp whole = is_whole(exponent), odd = whole & ~is_whole(exponent * 0.5);
  const UOp undefined = (base < 0) & (size < infinity) & ~whole;
  return where(undefined, not_a_number, where(odd, flip_sign(power, base), power));
}

UOp integer_pow(const UOp& base, const UOp& exponent) {
  UOp power = where(equal(exponent & 1, 0), 1, base), square = base;
  for (int bit = 1; bit < significant_bits(exponent); ++bit) {
    square = square * square;
    power = where(equal((exponent >> bit) & 1, 0), power, power * square);
  }
  if (!is_signed(base.dtype())) return power;
  return where((exponent >= 0) | equal(base, 1) | equal(base, -1), power, 0);
}

UOp hypot(const UOp& a, const UOp& b) {
  const UOp first = magnitude(a) > magnitude(b);
  const UOp longer = magnitude(where(first, a, b)), shorter = magnitude(where(first, b, a));
  // A power of two brings the longer side to where its square neither overflows nor loses bits.
  const int bias = format_of(a.dtype()).bias();
  const auto scale = [&](int direction) {
    const UOp unless_large =
        where(longer < power_of_two(-bias * 2 / 5), power_of_two(direction * bias * 3 / 4), constant(a.dtype(), 1));
    return where(longer > power_of_two(bias * 2 / 5), power_of_two(-direction * bias * 3 / 4), unless_large);
  };
  const UOp x = longer * scale(1), y = shorter * scale(1);
  return where(equal(longer, infinity) | equal(shorter, infinity), infinity,
               unary(Op::Sqrt, fma(x, x, y * y)) * scale(-1));
}

}  // namespace mind::uop::math
