// Operations that no backend implements. Each is defined by its expansion into primitives, which every backend, the
// interpreter and the constant folder then share: that is why they agree to the bit.
#pragma once

#include "uop/uop.h"

namespace mind::uop {

/// Whether renderers and the evaluator implement the elementwise `op`, whose last source has the type `source`.
constexpr bool is_primitive(Op op, DType result, DType source) {
  if (op == Op::Where || op == Op::Bitcast) return true;
  if (op >= Op::Abs || is_small_float(result) || is_small_float(source)) return false;
  if (op == Op::Cast) return !is_float(source) || !is_integer(result);
  return !is_float(source) || (op != Op::Max && op != Op::Min);
}

inline bool has_expansion(const UOp& node) {
  return is_elementwise(node.op()) && !is_primitive(node.op(), node.dtype(), node.sources().back().dtype());
}

/// One step: the definition of a node that `has_expansion`, which may itself use operations that have one.
UOp expand(const UOp& node);

/// Expands until only primitives are left.
UOp expand_all(const UOp& root);

}  // namespace mind::uop
