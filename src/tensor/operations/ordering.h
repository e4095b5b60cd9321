// Ordering the rows of a matrix with elementwise operations, reductions and gathers, which every device has.
#pragma once

#include <functional>

#include "tensor/cell.h"

namespace mind::detail {

/// Signed integers, of 32 bits where that is enough, that compare as `x` sorts.
UOp sort_keys(const UOp& x);

/// For each row of a matrix of keys, the i64 positions of the `count` least, in order. Equal keys keep theirs.
UOp order_of(const UOp& keys, const UOp& count, device::Device& device);

/// Element by element, the greatest number from `low` to `high` that `holds`, which is true of a prefix of them and
/// taken to be true of `low`. It is at most `reach` above `low`.
UOp bisect(UOp low, const UOp& high, int64_t reach, const std::function<UOp(const UOp&)>& holds);

/// Each row's elements at the same row's positions, which are clamped.
inline UOp pick(const UOp& rows, const UOp& positions) {
  return make(uop::Op::Gather, {rows, positions}, uop::Along{rows.rank() - 1});
}

}  // namespace mind::detail
