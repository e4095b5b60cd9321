// Integers of 64 bits as pairs of words, and their arithmetic in operations on words.
#pragma once

#include "uop/uop.h"

namespace mind::codegen::pairs {

/// Both are u32.
struct Pair {
  uop::UOp low, high;
};

/// A word, with its sign or with zeros above it.
Pair extended(const uop::UOp& word, bool has_sign);
Pair select(const uop::UOp& condition, const Pair& then, const Pair& otherwise);

/// Of any primitive from Neg to ShiftRight that takes and gives integers. A unary one ignores `b`.
Pair arithmetic(uop::Op op, const Pair& a, const Pair& b, bool has_sign);
uop::UOp comparison(uop::Op op, const Pair& a, const Pair& b, bool has_sign);

/// The nearest f32.
uop::UOp to_float(const Pair& x, bool has_sign);
/// Towards zero, of an f32 that the integer can hold.
Pair truncated(const uop::UOp& x, bool has_sign);

}  // namespace mind::codegen::pairs
