// Attention and its gradients, as products over blocks. The scheduler chains the kernels of a block, so that on a CPU
// the scores never exist as a whole, and ends their loops where a block's reach does.
#pragma once

#include "uop/uop.h"

namespace mind::detail {

/// Checked operands. Those from `mask` on may be null.
struct Attention {
  /// [batch, key heads, group, length, width], where the group of `k` and `v` is 1.
  uop::UOp q, k, v;
  /// A scalar of the type that the scores have.
  uop::UOp scale;
  /// [batch, key heads, group, queries, keys].
  uop::UOp mask = {};
  /// [batch or 1, 1, 1, 1, 1], in i64.
  uop::UOp lengths = {};
  /// Of dropout: the key of its draw, its probability, and the factor for what it keeps.
  uop::UOp draw = {}, probability = {}, gain = {};
  bool causal = false;
  /// Whether to compute the scores block by block, and again for the gradients. It changes no bit of any result.
  bool by_blocks = false;
};

/// A Composite, in the type of the scores.
uop::UOp blocked_attention(const Attention& operands);

}  // namespace mind::detail
