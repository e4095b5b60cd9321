// Building tensor graphs. Arguments are trusted: the front end checks them, and the verifier checks the result.
#pragma once

#include "uop/uop.h"

namespace mind::uop {

UOp reshape(const UOp& x, UOps shape);
/// Adds leading axes where `shape` has more, then repeats axes of extent 1.
UOp broadcast(const UOp& x, const UOps& shape);
UOp permute(const UOp& x, std::vector<int> axes);
UOp move_axis(const UOp& x, int from, int to);
/// Swaps the last two axes.
UOp transpose(const UOp& x);
UOp slice(const UOp& x, int axis, const UOp& start, const UOp& count, int64_t step = 1);
UOp flip(const UOp& x, int axis);
/// A negative amount crops.
UOp pad(const UOp& x, int axis, const UOp& before, const UOp& after, const UOp& fill);
/// `x` with `axis` replaced by these.
UOp reshape_axis(const UOp& x, int axis, const UOps& extents);
/// Pads `axis` with `fill` to a multiple of `size`, and makes two of it: which block, and where in the block.
UOp cut_into_blocks(const UOp& x, int axis, int64_t size, const UOp& fill);
UOp filled(const UOps& shape, DType dtype, Scalar value);
/// Each element's position along `axis`.
UOp positions(const UOps& shape, int axis, DType dtype);

/// The combiner of Add, Mul, Max, Min, And or Or.
UOp combiner_of(Op op, DType dtype);
/// Reduces or scans the last axis. There is a result for each value.
UOps reduce(const UOp& combiner, const UOps& values, Order order = {Order::blocked});
UOps scan(const UOp& combiner, const UOps& values);
/// `factors` is the type that they had before they were widened, and by default their own.
inline UOp contract(const UOp& a, const UOp& b, DType factors = void_type) {
  return make(Op::Contract, {a, b}, Precision{factors == void_type ? a.dtype() : factors});
}

inline UOp scatter(const UOp& base, const UOp& indices, const UOp& updates, Update update) {
  return make(Op::Scatter, {base, indices, updates}, update);
}

UOp elements_of(const UOp& x);
/// The sources that hold data, as against extents and combiners.
std::span<const UOp> data_sources(const UOp& node);
/// The nodes that the data of `outputs` comes from, sources first.
UOps data_order(const UOps& outputs);

}  // namespace mind::uop
