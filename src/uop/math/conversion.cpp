// The casts that hardware lacks, or disagrees on: float to integer, and to and from the small floats.
#include "uop/math/functions.h"

namespace mind::uop::math {
namespace {

constexpr Format single = format_of(f32);

/// The least magnitude that is not finite. f8e4m3 gives up only its last one, for NaN.
Bits first_special(DType dtype) {
  const Format format = format_of(dtype);
  return dtype == f8e4m3 ? format.sign_mask() - 1 : format.exponent_mask();
}

/// Every NaN narrows to this one, so that no result depends on a payload.
Bits quiet_nan(DType dtype) { return first_special(dtype) | Bits{1} << (format_of(dtype).mantissa_bits - 1); }

int dropped_bits(Format format) { return single.mantissa_bits - format.mantissa_bits; }

/// What the same number's exponent field has more in f32.
Bits bias_difference(Format format) { return static_cast<Bits>(single.bias() - format.bias()) << single.mantissa_bits; }

double least_subnormal(Format format) { return power_of_two(1 - format.bias() - format.mantissa_bits); }

/// bits / 2^count, to nearest even. A carry out of the mantissa raises the exponent, as it should.
UOp shift_and_round(const UOp& bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

UOp narrow_bits(const UOp& x, DType dtype) {
  const Format format = format_of(dtype);
  if (dtype == bf16) return shift_and_round(unsigned_bits(x), dropped_bits(format));  // its range is that of f32

  const UOp size = magnitude(x);
  const UOp normal = shift_and_round(unsigned_bits(size) - bias_difference(format), dropped_bits(format));
  // The last place of this sum is the least subnormal, so the addition does the rounding.
  const UOp shifter = constant(f32, least_subnormal(format) * power_of_two(single.mantissa_bits));
  const UOp subnormal = unsigned_bits(size + shifter) - unsigned_bits(shifter);
  const UOp sign = (unsigned_bits(x) >> (single.width - format.width)) & format.sign_mask();
  return sign | where(size < power_of_two(1 - format.bias()), subnormal, minimum(normal, first_special(dtype)));
}

}  // namespace

UOp saturate(const UOp& x, DType dtype) {
  const int value_bits = size_of(dtype) * 8 - (is_signed(dtype) ? 1 : 0);
  // The greatest integer may not be a float, but the one after it is.
  const double limit = power_of_two(value_bits);
  const UOp in_range = where(x < limit, at_least(x, is_signed(dtype) ? -limit : 0), 0);
  return where(x >= limit, ~Bits{0} >> (64 - value_bits), make(Op::Truncate, dtype, {in_range}));
}

UOp widen(const UOp& x) {
  const Format format = format_of(x.dtype());
  const UOp bits = cast(unsigned_bits(x), u32), aligned = bits << (single.width - format.width);
  if (x.dtype() == bf16) return bitcast(aligned, f32);

  const UOp size = bits & (format.sign_mask() - 1), shifted = size << dropped_bits(format);
  const UOp normal =
      where(size < first_special(x.dtype()), shifted + bias_difference(format), shifted | single.exponent_mask());
  // Converted rather than rescaled, since subnormal operands are slow on some CPUs and flushed by WebGPU.
  const UOp subnormal = cast(signed_bits(size), f32) * least_subnormal(format);
  return flip_sign(where(size <= format.mantissa_mask(), subnormal, bitcast(normal, f32)), aligned);
}

UOp narrow(const UOp& x, DType dtype) {
  const UOp nan = unsigned_bits(magnitude(x)) > single.exponent_mask();
  return bitcast(cast(where(nan, quiet_nan(dtype), narrow_bits(x, dtype)), unsigned_of_size(size_of(dtype))), dtype);
}

}  // namespace mind::uop::math
