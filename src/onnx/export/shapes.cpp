// Reshape, Transpose and Expand, in the fewest and plainest nodes.
#include <algorithm>

#include "onnx/export/translator.h"
#include "uop/build.h"

namespace mind::onnx::exporting {
namespace {

using namespace uop;

/// The axes of extent 1 that `longer` has more than `shorter`, if that is all the difference.
std::optional<Integers> inserted_axes(const UOps& shorter, const UOps& longer) {
  Integers axes;
  size_t matched = 0;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (matched < shorter.size() && shorter[matched] == longer[axis]) {
      ++matched;
    } else if (equals(longer[axis], 1)) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

/// With 0 for a dynamic extent that stays where it is, and -1 for one that doesn't, a shape is mostly a constant.
UOps abbreviated(const UOps& from, UOps to) {
  bool has_rest = false;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].is(Op::Const)) continue;
    if (axis < from.size() && from[axis] == to[axis]) {
      to[axis] = index(0);
    } else if (!std::exchange(has_rest, true)) {
      to[axis] = index(-1);
    }
  }
  return to;
}

}  // namespace

UOps common_shape(const UOps& a, const UOps& b) {
  UOps shape = a.size() > b.size() ? a : b;
  const UOps& other = a.size() > b.size() ? b : a;
  for (size_t axis = shape.size() - other.size(); const UOp& extent : other) {
    if (!equals(extent, 1)) shape[axis] = extent;
    ++axis;
  }
  return shape;
}

Value Translator::reshape(Value x, const UOps& shape) {
  for (Value same = x; same; same = producer(same).reshaped) {
    if (same.shape == shape) return same;
  }
  while (comes_from(x, "Reshape") || comes_from(x, "Squeeze") || comes_from(x, "Unsqueeze")) x = producer(x).inputs[0];
  if (producer(x).kind == Node::constant) return constant(x.dtype, producer(x).elements, shape);
  Value y;
  if (const auto added = inserted_axes(x.shape, shape)) {
    y = added->empty() ? x : apply("Unsqueeze", {x, list(*added)}, shape);
  } else if (const auto removed = inserted_axes(shape, x.shape)) {
    y = apply("Squeeze", {x, list(*removed)}, shape);
  } else if (std::ranges::all_of(shape, [](const UOp& extent) { return extent.bounds().min > 0; })) {
    y = apply("Reshape", {x, list_of(abbreviated(x.shape, shape))}, shape);
  } else {
    y = apply("Reshape", {x, list_of(shape)}, shape, {{"allowzero", int64_t{1}}});
  }
  if (y.node != x.node) producer(y).reshaped = x;
  return y;
}

Value Translator::ranked(const Value& x, int rank) { return reshape(x, common_shape(UOps(rank, index(1)), x.shape)); }

Value Translator::transpose(Value x, Integers axes) {
  UOps shape;
  for (const int64_t axis : axes) shape.push_back(x.shape[axis]);
  if (comes_from(x, "Transpose")) {
    for (int64_t& axis : axes) axis = std::get<Integers>(producer(x).attributes.at("perm"))[axis];
    x = producer(x).inputs[0];
  }
  Integers moved = axes;
  std::erase_if(moved, [&](int64_t axis) { return equals(x.shape[axis], 1); });
  return std::ranges::is_sorted(moved) ? reshape(x, shape) : apply("Transpose", {x}, shape, {{"perm", axes}});
}

Value Translator::expand(const Value& x, const UOps& shape) {
  UOps repeats = common_shape(UOps(shape.size(), index(1)), x.shape);
  if (repeats == shape) return reshape(x, shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    repeats[axis] = repeats[axis] == shape[axis] ? index(1) : shape[axis];
  return apply("Expand", {x, list_of(repeats)}, shape);
}

Value Translator::along_last(const UOp& x, const std::function<Value(const Value&, int64_t)>& function) {
  const Value rows = whole(x);
  if (!comes_from(rows, "Transpose")) return function(rows, rows.rank() - 1);
  const Integers axes = std::get<Integers>(producer(rows).attributes.at("perm"));
  return transpose(function(producer(rows).inputs[0], axes.back()), axes);
}

}  // namespace mind::onnx::exporting
