// What transforms and recipes ask about a kernel.
#pragma once

#include <array>
#include <functional>

#include "codegen/opt/transform.h"

namespace mind::codegen {

Axes concatenated(std::initializer_list<Axes> lists);

/// Loops and Trees, outer ones first.
uop::UOps binders_of(const uop::UOp& kernel);
/// Null if the axis has no loop.
uop::UOp find_binder(const uop::UOp& kernel, int axis);
/// One more than the greatest id.
int axis_count(const uop::UOp& kernel);

/// The Fma that the kernel's product loop repeats, or null.
uop::UOp find_product(const uop::UOp& kernel);

/// The parallel axes, outermost first, by the factors of the product that depend on them.
struct ContractionAxes {
  Axes batch;
  std::array<Axes, 2> own;  // of one factor alone: M and N
  int chunk, depth;         // of K
};
ContractionAxes contraction_axes(const uop::UOp& kernel);

/// The parallel axes, outermost first: those that a reduction depends on, and the rest.
struct RowsAndColumns {
  Axes rows, columns;
};
RowsAndColumns rows_and_columns(const uop::UOp& kernel);

/// The Trees that have no other inside their loop: those that read the data.
uop::UOps innermost_trees(const uop::UOp& kernel);

/// The cost for each element of running the accesses (`op` is Load or Store) under `root` `width` at a time along an
/// axis: 1 / width for each that is then contiguous, more than 1 for each that is not.
double access_cost(const uop::UOp& root, uop::Op op, const uop::UOp& range, int width);

/// How far a load's address moves in the first step along an axis, which may be null.
int64_t stride_of(const uop::UOp& load, const uop::UOp& range);

/// Of indices.
uop::UOps find_divisions(const uop::UOp& root);

/// Merges neighbours wherever their accesses run on from one to the next. Returns the axes that are left.
Axes merge_contiguous(Transformer& transformer, const Axes& axes, bool masks_may_divide = false);

/// An upper bound on the operations of the nodes that pass the test, with a fused multiply-add as two.
double count_operations(const uop::UOp& kernel, const std::function<bool(const uop::UOp&)>& counts);
double count_work(const uop::UOp& kernel);

}  // namespace mind::codegen
