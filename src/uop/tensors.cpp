#include "uop/tensors.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "uop/build.h"
#include "uop/infer.h"
#include "uop/loops.h"
#include "uop/node_table.h"
#include "uop/simplify.h"

namespace mind::uop {
namespace {

UOp extreme(DType dtype, bool greatest) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (is_float(dtype)) return constant(dtype, greatest ? infinity : -infinity);
  if (is_unsigned(dtype)) return constant(dtype, greatest ? -1 : 0);
  return constant(dtype, greatest ? bounds_of(dtype).max : bounds_of(dtype).min);
}

UOp identity_of(Op op, DType dtype) {
  switch (op) {
    case Op::Mul: return constant(dtype, 1);
    case Op::And: return constant(dtype, -1);
    case Op::Max: return extreme(dtype, false);
    case Op::Min: return extreme(dtype, true);
    default: return is_float(dtype) ? constant(dtype, -0.0) : constant(dtype, 0);  // -0.0 + 0.0 is not -0.0
  }
}

UOps fold_last_axis(Op op, const UOp& combiner, UOps values, Payload payload) {
  values.insert(values.begin(), combiner);
  const UOp node = make(op, values, std::move(payload));
  UOps results;
  for (size_t slot = 0; slot + 1 < values.size(); ++slot) results.push_back(get(node, slot));
  return results;
}

std::vector<int> identity_order(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace

UOp reshape(const UOp& x, UOps shape) {
  for (UOp& extent : shape) extent = simplify(extent);
  return shape == x.shape() ? x : make(Op::Reshape, {x, tuple(std::move(shape))});
}

UOp broadcast(const UOp& x, const UOps& shape) {
  if (shape == x.shape()) return x;
  UOps aligned(shape.size() - x.rank(), index(1));
  aligned.insert(aligned.end(), x.shape().begin(), x.shape().end());
  const UOp ranked = reshape(x, aligned);
  return aligned == shape ? ranked : make(Op::Expand, {ranked, tuple(shape)});
}

UOp permute(const UOp& x, std::vector<int> axes) {
  return std::ranges::is_sorted(axes) ? x : make(Op::Permute, {x}, Permutation{std::move(axes)});
}

UOp move_axis(const UOp& x, int from, int to) {
  std::vector<int> axes = identity_order(x.rank());
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return permute(x, axes);
}

UOp transpose(const UOp& x) { return move_axis(x, x.rank() - 1, x.rank() - 2); }

UOp slice(const UOp& x, int axis, const UOp& start, const UOp& count, int64_t step) {
  const UOp first = simplify(start), extent = simplify(count);
  if (step == 1 && equals(first, 0) && extent == x.shape()[axis]) return x;
  return make(Op::Slice, {x, first, extent}, Stride{axis, step});
}

UOp flip(const UOp& x, int axis) { return slice(x, axis, x.shape()[axis] - 1, x.shape()[axis], -1); }

UOp pad(const UOp& x, int axis, const UOp& before, const UOp& after, const UOp& fill) {
  const UOp leading = simplify(before), trailing = simplify(after);
  return equals(leading, 0) && equals(trailing, 0) ? x : make(Op::Pad, {x, fill, leading, trailing}, Along{axis});
}

UOp reshape_axis(const UOp& x, int axis, const UOps& extents) {
  UOps shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), extents.begin(), extents.end());
  return reshape(x, shape);
}

UOp cut_into_blocks(const UOp& x, int axis, int64_t size, const UOp& fill) {
  const UOp &length = x.shape()[axis], blocks = ceil_div(length, size);
  return reshape_axis(pad(x, axis, index(0), blocks * size - length, fill), axis, {blocks, index(size)});
}

UOp filled(const UOps& shape, DType dtype, Scalar value) { return broadcast(constant(dtype, value), shape); }

UOp positions(const UOps& shape, int axis, DType dtype) {
  UOps column(shape.size(), index(1));
  column[axis] = shape[axis];
  return broadcast(reshape(cast(make(Op::Iota, {shape[axis]}), dtype), column), shape);
}

UOp combiner_of(Op op, DType dtype) {
  return make_combiner({identity_of(op, dtype)}, {binary(op, operand(dtype, 0), operand(dtype, 1))});
}

UOps reduce(const UOp& combiner, const UOps& values, Order order) {
  return fold_last_axis(Op::Reduce, combiner, values, order);
}

UOps scan(const UOp& combiner, const UOps& values) { return fold_last_axis(Op::Scan, combiner, values, {}); }

UOp elements_of(const UOp& x) { return product_of(x.shape()); }

std::span<const UOp> data_sources(const UOp& node) {
  const std::span<const UOp> all = node.sources();
  switch (node.op()) {
    case Op::Value:
    case Op::Input:
    case Op::Iota: return {};
    case Op::Foreign:
    case Op::Reduce:
    case Op::Scan: return all.subspan(1);
    case Op::Pad: return all.first(2);
    case Op::Either: return all.first(1);
    default: return is_view(node.op()) || node.is(Op::Composite) || node.is(Op::Derivative) ? all.first(1) : all;
  }
}

UOps data_order(const UOps& outputs) {
  UOps order;
  VisitedNodes seen;
  std::vector<std::pair<const UOp*, std::span<const UOp>>> stack{{nullptr, outputs}};  // a node, and sources to visit
  while (!stack.empty()) {
    auto& [node, waiting] = stack.back();
    if (waiting.empty()) {
      if (node != nullptr) order.push_back(*node);
      stack.pop_back();
      continue;
    }
    const UOp& source = waiting.front();
    waiting = waiting.subspan(1);
    if (seen.insert(source).second) stack.emplace_back(&source, data_sources(source));
  }
  return order;
}

}  // namespace mind::uop
