// The logarithm, as exponent * ln 2 + log(mantissa), and the functions built on it.
#include <numbers>

#include "uop/math/functions.h"

namespace mind::uop::math {
namespace {

/// (log(1 + f) - f) / f^2, for 1 + f between sqrt(1/2) and sqrt(2).
constexpr Polynomial log_tail{
    {-0.499999911, 0.333339512, -0.250017911, 0.199620664, -0.165698171, 0.149173617, -0.143116221, 0.0874126032},
    {-0.5000000000000003,  0.3333333333333302,   -0.2499999999997649, 0.20000000000088466,  -0.16666666671175748,
     0.14285714279141132,  -0.12499999614338717, 0.11111111131198276, -0.1000001765098896,  0.09090926284552292,
     -0.08332868580344385, 0.07691456843317847,  -0.0714990731809487, 0.06685661204754857,  -0.06194295257919615,
     0.05660577475111943,  -0.05680248594011079, 0.06526425646620529, -0.05997536523145335, 0.02612261595024617}};

/// (2 atanh s - 2 s - 2 s^3 / 3) / s^5 in s^2, for |s| <= 3 - 2 sqrt(2).
constexpr Polynomial atanh_tail{{0.400001526, 0.285470992, 0.234192774},
                                {0.3999999999999998, 0.28571428571443797, 0.22222222217805332, 0.18181818841820388,
                                 0.15384558583523747, 0.13336258490973338, 0.11675901300729509, 0.11980770499646448}};

constexpr Precise two_thirds{0.6666666666666666, 3.700743415417188e-17};
constexpr Precise log2_of_e{1.4426950408889634, 2.0355273740931033e-17};
constexpr Precise log10_of_e{0.4342944819032518, 1.098319650216765e-17};

/// x = 2^exponent * (1 + fraction), with the last factor between sqrt(1/2) and sqrt(2).
struct Parts {
  UOp exponent, fraction;
};

Parts split(const UOp& x) {
  const DType dtype = x.dtype();
  const Format format = format_of(dtype);
  const UOp subnormal = x < power_of_two(1 - format.bias());
  const UOp normal = where(subnormal, x * power_of_two(format.mantissa_bits), x);
  const UOp least = signed_bits(constant(dtype, std::numbers::sqrt2 / 2));
  const UOp distance = signed_bits(normal) - least;
  // Through i32, since few CPUs convert vectors of i64.
  const UOp exponent = cast(cast(distance >> format.mantissa_bits, i32), dtype);
  return {where(subnormal, exponent - format.mantissa_bits, exponent),
          bitcast((distance & format.mantissa_mask()) + least, dtype) - 1};
}

UOp with_special_cases(const UOp& x, const UOp& logarithm) {
  const UOp otherwise = where(equal(x, 0), constant(x.dtype(), -infinity), not_a_number);
  return where(x > 0, where(x < infinity, logarithm, x), otherwise);
}

UOp scaled_log(const UOp& x, const Precise& factor) {
  const auto [high, low] = multiply(precise_log(x), factor.as(x.dtype()));
  return with_special_cases(x, high + low);
}

/// log(1 + x) + doublings * ln 2.
UOp log_of_one_plus(const Pair& x, const Term& doublings = 0) {
  const auto [sum, lost] = exact_sum_in_any_order(constant(x.high.dtype(), 1), x.high);
  const auto [exponent, f] = split(sum);
  const Pair whole = multiply(ln2.as(sum.dtype()), exponent + doublings);
  const auto [head, head_low] = exact_sum(whole.high, f);
  return with_special_cases(sum, head + fma(f * f, log_tail(f), (lost + x.low) / sum + (head_low + whole.low)));
}

/// asinh or acosh of x, given e^result - 1. That is not needed once x^2 swallows the 1 beside it, and may overflow.
UOp inverse_hyperbolic(const UOp& x, const Pair& excess) {
  const UOp large = x > power_of_two(format_of(x.dtype()).mantissa_bits + 4);
  return log_of_one_plus({where(large, x, excess.high), where(large, 0, excess.low)}, cast(large, x.dtype()));
}

}  // namespace

UOp log(const UOp& x) {
  const auto [exponent, f] = split(x);
  return with_special_cases(x, fma(exponent, ln2.high, fma(f * f, log_tail(f), f)));
}

Pair precise_log(const UOp& x) {
  const DType dtype = x.dtype();
  const auto [exponent, f] = split(x);
  // log(1 + f) = 2 atanh s, for s = f / (2 + f). That series falls so fast that only two terms need pairs.
  const Pair s = divide(exactly(f), exact_sum(constant(dtype, 2), f));
  const Pair square = multiply(s, s);
  const Pair series = add(two_thirds.as(dtype), multiply(square, atanh_tail(square.high)));
  const Pair of_mantissa = add({s.high * 2, s.low * 2}, multiply(multiply(s, square), series));
  const auto [high, low] = add(multiply(ln2.as(dtype), exponent), of_mantissa);
  return {with_special_cases(x, high), low};
}

UOp log2(const UOp& x) { return scaled_log(x, log2_of_e); }

UOp log10(const UOp& x) { return scaled_log(x, log10_of_e); }

UOp log1p(const UOp& x) { return where(equal(x, 0), x, log_of_one_plus(exactly(x))); }

UOp asinh(const UOp& x) {
  const UOp size = magnitude(x), root = unary(Op::Sqrt, fma(x, x, 1));
  return flip_sign(inverse_hyperbolic(size, exact_sum(size, x * x / (1 + root))), x);
}

UOp acosh(const UOp& x) {
  const UOp above = x - 1, root = unary(Op::Sqrt, fma(above, above, 2 * above));
  return where(x < 1, not_a_number, inverse_hyperbolic(x, exact_sum(root, above)));
}

UOp atanh(const UOp& x) {
  const UOp size = magnitude(x);
  return flip_sign(log_of_one_plus(divide(exactly(2 * size), exact_sum(constant(x.dtype(), 1), -size))) * 0.5, x);
}

}  // namespace mind::uop::math
