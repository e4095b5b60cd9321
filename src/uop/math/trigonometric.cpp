// Sine, cosine and tangent. With no branch to take, every argument gets the reduction that the largest need (Payne and
// Hanek): the mantissa, as an integer, times those bits of 2/pi that matter at its exponent.
#include <array>

#include "uop/math/functions.h"

namespace mind::uop::math {
namespace {

/// (sin r - r) / r^3 in r^2, for |r| <= 1.
constexpr Polynomial sin_tail{
    {-0.166666672, 0.00833335053, -0.000198414346, 2.72043962e-06},
    {-0.16666666666666666, 0.008333333333333115, -0.00019841269841089438, 2.755731915236709e-06,
     -2.5052093049027605e-08, 1.6057228774466883e-10, -7.535316994184467e-13}};

/// (cos r - 1 + r^2 / 2) / r^4 in r^2, for |r| <= 1.
constexpr Polynomial cos_tail{{0.0416665748, -0.00138846971, 2.4201614e-05},
                              {0.041666666666665235, -0.0013888888888702593, 2.4801587210474356e-05,
                               -2.7557297227406705e-07, 2.0873944638504432e-09, -1.1287923987561819e-11}};

/// 2 pi.
constexpr Precise turn{6.283185307179586, 2.4492935982947064e-16};

/// The binary fraction of 2/pi.
constexpr std::array<uint64_t, 19> two_over_pi{
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

/// No f32 is within 2^-30 of a multiple of pi/2, and no f64 within 2^-62, so three words leave bits to spare.
constexpr int window_words = 3;

/// `count` bits of 2/pi, from `first` places after the binary point, which may be negative.
Bits bits_of_two_over_pi(int first, int count) {
  Bits bits = 0;
  for (int place = first; place < first + count; ++place) {
    bits = bits << 1 | (place < 0 ? 0 : two_over_pi[place / 64] >> (63 - place % 64) & 1);
  }
  return bits;
}

/// The bits of 2/pi, most significant word first, without those that only add whole turns at this exponent.
UOps window_at(const UOp& exponent, Format format) {
  const int width = format.width, positions = (format.bias() + 1) / width;
  UOps words;
  for (int i = 0; i < positions + window_words; ++i) {
    words.push_back(literal(exponent.dtype(), bits_of_two_over_pi(i * width - format.mantissa_bits - 2, width)));
  }
  // A barrel shifter: by whole words, and then by bits.
  for (int step = positions / 2; step > 0; step /= 2) {
    const UOp stay = equal(exponent & (step * width), 0);
    for (int i = 0; i < step + window_words; ++i) words[i] = where(stay, words[i], words[i + step]);
  }
  const UOp shift = exponent & (width - 1);
  for (int i = 0; i < window_words; ++i) words[i] = (words[i] << shift) | (words[i + 1] >> 1 >> (width - 1 - shift));
  words.resize(window_words);
  return words;
}

/// The upper word of the product of two u32 or two u64.
UOp multiply_high(const UOp& a, const UOp& b) {
  if (a.dtype() == u32) return cast((cast(a, u64) * cast(b, u64)) >> 32, u32);
  const auto low = [](const UOp& word) { return word & 0xffffffff; };
  const UOp first = (a >> 32) * low(b) + ((low(a) * low(b)) >> 32);
  const UOp second = low(a) * (b >> 32) + low(first);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/// The signed fraction that two words spell, taken in three pieces that each convert exactly.
Pair to_fraction(const UOp& high, const UOp& low, DType dtype) {
  const int width = format_of(dtype).width, quarter = width / 4, half = width / 2;
  const auto piece = [&](const UOp& bits, int place) { return cast(signed_bits(bits), dtype) * power_of_two(-place); };
  const auto lowest = [](const UOp& word, int count) { return word & ((Bits{1} << count) - 1); };
  const Pair sum = exact_sum(piece(signed_bits(high) >> quarter, width - quarter),
                             piece((lowest(high, quarter) << half) | (low >> half), width + half));
  return {sum.high, sum.low + piece(lowest(low, half), 2 * width)};
}

/// quadrant * pi/2 + rest, up to whole turns.
struct Angle {
  UOp quadrant;
  Pair rest;
};

/// For x >= 0. Below 1 it is left as it is.
Angle reduce(const UOp& x) {
  const Format format = format_of(x.dtype());
  const UOp bits = unsigned_bits(x);
  const UOp mantissa = (bits & format.mantissa_mask()) | (format.mantissa_mask() + 1);
  const UOps window = window_at((bits >> format.mantissa_bits) - format.bias(), format);

  // The fraction of a turn, in two words. Its top two bits count quadrants.
  const UOp partial = mantissa * window[1];
  const UOp low = partial + multiply_high(mantissa, window[2]);
  const UOp high = mantissa * window[0] + multiply_high(mantissa, window[1]) + cast(low < partial, bits.dtype());
  const int place = format.width - 2;
  const UOp quadrant = (high + (Bits{1} << (place - 1))) >> place;
  const Pair rest = multiply(to_fraction(high - (quadrant << place), low, x.dtype()), turn.as(x.dtype()));

  const UOp small = x < 1;
  return {where(small, 0, quadrant), {where(small, x, rest.high), where(small, 0, rest.low)}};
}

Pair sin_near_zero(const Pair& r) {
  const UOp square = r.high * r.high;
  return exact_sum(r.high, fma(square, fma(r.high, sin_tail(square), r.low * -0.5), r.low));
}

Pair cos_near_zero(const Pair& r) {
  const UOp square = r.high * r.high;
  const UOp tail = fma(square * square, cos_tail(square), -(r.high * r.low));
  return exact_sum(constant(tail.dtype(), 1), fma(r.high * -0.5, r.high, tail));
}

/// sin(|x| + quadrants * pi/2).
UOp shifted_sine(const UOp& x, int quadrants) {
  const UOp size = magnitude(x);
  const Angle angle = reduce(size);
  const UOp quadrant = angle.quadrant + quadrants;
  const UOp value = where(equal(quadrant & 1, 0), sin_near_zero(angle.rest).high, cos_near_zero(angle.rest).high);
  return where(size < infinity, flip_sign(value, quadrant << (format_of(x.dtype()).width - 2)), not_a_number);
}

}  // namespace

UOp sin(const UOp& x) { return flip_sign(shifted_sine(x, 0), x); }

UOp cos(const UOp& x) { return shifted_sine(x, 1); }

UOp tan(const UOp& x) {
  const UOp size = magnitude(x);
  const Angle angle = reduce(size);
  const UOp even = equal(angle.quadrant & 1, 0);
  const auto by_parity = [&](const Pair& a, const Pair& b) {
    return Pair{where(even, a.high, b.high), where(even, a.low, b.low)};
  };
  const Pair sine = sin_near_zero(angle.rest), cosine = cos_near_zero(angle.rest);
  const auto [high, low] = divide(by_parity(sine, cosine), by_parity(cosine, sine));
  return where(size < infinity, flip_sign(where(even, high + low, -(high + low)), x), not_a_number);
}

}  // namespace mind::uop::math
