// Elementwise functions of graphs, for the operations and the gradients that are built on them.
#pragma once

#include <limits>

#include "tensor/composite.h"
#include "uop/build.h"

namespace mind::detail {

inline uop::UOp is_infinite(const uop::UOp& x) {
  return equal(unary(uop::Op::Abs, x), std::numeric_limits<double>::infinity());
}

inline uop::UOp is_finite(const uop::UOp& x) {
  return unary(uop::Op::Abs, x) < std::numeric_limits<double>::infinity();
}

inline uop::UOp has_sign_bit(const uop::UOp& x) { return bitcast(x, uop::signed_of_size(uop::size_of(x.dtype()))) < 0; }

inline uop::UOp sign_of(const uop::UOp& x) { return cast(x > 0, x.dtype()) - cast(x < 0, x.dtype()); }

inline uop::UOp truncated(const uop::UOp& x) { return where(x < 0, unary(uop::Op::Ceil, x), unary(uop::Op::Floor, x)); }

inline uop::UOp logistic(const uop::UOp& x) { return sigmoid_kind(1 / (1 + unary(uop::Op::Exp, -x)), {x}); }

/// log(exp(a) + exp(b)), of which -inf is the identity.
inline uop::UOp log_add_exp(const uop::UOp& a, const uop::UOp& b) {
  const uop::UOp first = a > b, greater = where(first, a, b), less = where(first, b, a);
  const uop::UOp gap = where(equal(a, b) & is_infinite(a), 0, less - greater);
  return greater + unary(uop::Op::Log1p, unary(uop::Op::Exp, gap));
}

}  // namespace mind::detail
