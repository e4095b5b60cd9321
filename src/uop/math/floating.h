// What the expansions share: the layout of floats, their sign bits, polynomials, and arithmetic in twice the precision.
#pragma once

#include <cmath>
#include <initializer_list>
#include <limits>

#include "uop/build.h"

namespace mind::uop::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline double power_of_two(int exponent) { return std::ldexp(1.0, exponent); }

struct Format {
  int width;
  /// Those that are stored: the precision is one more.
  int mantissa_bits;

  constexpr int bias() const { return (1 << (width - mantissa_bits - 2)) - 1; }
  constexpr Bits sign_mask() const { return Bits{1} << (width - 1); }
  constexpr Bits mantissa_mask() const { return (Bits{1} << mantissa_bits) - 1; }
  constexpr Bits exponent_mask() const { return sign_mask() - 1 - mantissa_mask(); }
};

constexpr Format format_of(DType dtype) {
  switch (dtype) {
    case f8e4m3: return {8, 3};
    case f8e5m2: return {8, 2};
    case f16: return {16, 10};
    case bf16: return {16, 7};
    case f32: return {32, 23};
    default: return {64, 52};
  }
}

inline UOp unsigned_bits(const UOp& x) { return bitcast(x, unsigned_of_size(size_of(x.dtype()))); }
inline UOp signed_bits(const UOp& x) { return bitcast(x, signed_of_size(size_of(x.dtype()))); }

/// x with its sign bit cleared.
UOp magnitude(const UOp& x);
/// x, negated where `sign` has its sign bit set. `sign` is a float or an integer of the same size.
UOp flip_sign(const UOp& x, const UOp& sign);

// These keep a NaN, and are each one instruction on x86.
inline UOp at_most(const UOp& x, double limit) { return where(x > limit, limit, x); }
inline UOp at_least(const UOp& x, double limit) { return where(x < limit, limit, x); }

/// Coefficients from the constant term up. Each set here is a minimax fit, or nearly one, weighted for the relative
/// error of the function that it serves; each coefficient was rounded in turn, and those after it refitted.
struct Polynomial {
  std::initializer_list<double> for_f32, for_f64;

  UOp operator()(const UOp& x) const;
};

/// The unevaluated sum of two floats, of which `low` is much the smaller.
struct Pair {
  UOp high, low;
};

/// Adding -0.0 changes nothing, so the simplifier drops it.
inline Pair exactly(const UOp& x) { return {x, constant(x.dtype(), -0.0)}; }

/// A real number, as the nearest double and what that leaves.
struct Precise {
  double high, low;

  Pair as(DType dtype) const;
};

inline constexpr Precise ln2{0.6931471805599453, 2.3190468138462996e-17};

/// a * b + c, where the terms all but cancel, so that the result means nothing if the product is rounded first.
inline UOp residual(const UOp& a, const UOp& b, const UOp& c) { return make(Op::Fma, {a, b, c}, Named{"residual"}); }
inline bool is_residual(const UOp& node) { return node.is(Op::Fma) && std::holds_alternative<Named>(node->payload); }

/// Needs |large| >= |small|, unless `large` is zero.
Pair exact_sum(const UOp& large, const UOp& small);
Pair exact_sum_in_any_order(const UOp& a, const UOp& b);
Pair exact_product(const UOp& a, const UOp& b);
/// Needs |large| >= |small|, unless `large` is zero.
Pair add(const Pair& large, const Pair& small);
Pair multiply(const Pair& a, const Pair& b);
Pair multiply(const Pair& a, const UOp& b);
Pair divide(const Pair& a, const Pair& b);

}  // namespace mind::uop::math
