// The operands and the results of Op::Attend. Each is [batch, key heads, group, length, width], where the group of keys
// and values is 1.
//
//     forward          the weighted values; the base-2 logarithm of each query's sum of powers
//     query_gradient   that
//     key_gradients    those of the keys and of the values
#pragma once

#include "uop/build.h"

namespace mind::uop::attend {

/// One that is absent is a scalar, as only `scale` is otherwise.
enum Source : uint8_t {
  queries,
  keys,
  values,
  scale,
  mask,      ///< [..., queries, keys], of bools or to be added
  lengths,   ///< [batch, key heads, 1, 1, 1]: of the keys in use
  dropout,   ///< [..., queries, keys]: a factor for each weight
  gradient,  ///< of the weighted values
  log_sums,  ///< from the forward pass
  along,     ///< [..., queries, 1]: the sum of `gradient` times the weighted values
  source_count
};

/// Stands for the logarithm of a sum of nothing, and keeps differences finite.
inline constexpr double log_of_nothing = -1e30;
/// A thread's registers hold the sums of no wider heads.
inline constexpr int64_t widest_head = 128;

inline size_t result_count(Attending::Pass pass) { return pass == Attending::query_gradient ? 1 : 2; }

inline DType result_type(const UOp& node, size_t slot) {
  return node.as<Attending>().pass == Attending::forward && slot == 1 ? f32 : node.as<Attending>().result;
}

inline UOps result_shape(const UOp& node, size_t slot) {
  const Attending::Pass pass = node.as<Attending>().pass;
  UOps shape = node[pass == Attending::key_gradients ? keys + slot : size_t{queries}].shape();
  if (pass == Attending::forward) shape.back() = slot == 0 ? node[values].shape().back() : index(1);
  return shape;
}

}  // namespace mind::uop::attend
