// Reductions of graphs, for the operations and the gradients that are built on them.
#pragma once

#include "uop/uop.h"

namespace mind::detail {

/// In the type of its sum: integers and bools become i64.
uop::UOp counting(const uop::UOp& x);

/// Add, Mul, Max, Min, And or Or over some axes, which stay with an extent of 1. Small floats accumulate in f32.
uop::UOp reduce_over(uop::Op op, const uop::UOp& x, std::vector<int> axes);
/// Likewise, of f32 or f64.
uop::UOp mean_over(const uop::UOp& x, const std::vector<int>& axes);
/// To a scalar.
uop::UOp reduce_all(uop::Op op, const uop::UOp& x);
/// Over the last axis, and repeated along it again.
uop::UOp reduce_rows(uop::Op op, const uop::UOp& x);

/// The greatest (Max) or least (Min) along the last axis, and its first position. NaN wins.
uop::UOps select_extreme(uop::Op op, const uop::UOp& x);

/// log(sum(exp(x))) over some axes, which stay with an extent of 1.
uop::UOp log_sum_exp(const uop::UOp& x, const std::vector<int>& axes);

}  // namespace mind::detail
