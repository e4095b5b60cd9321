// The operations that only move elements.
#include <algorithm>
#include <numeric>

#include "onnx/export/translator.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::onnx::exporting {
namespace {

using namespace uop;

UOps without_leading_ones(const UOps& shape) {
  return {std::ranges::find_if(shape, [](const UOp& extent) { return !equals(extent, 1); }), shape.end()};
}

/// Both shapes fall into groups of axes with equally many elements. A group that only repeats stays compact.
Value reshaped(Translator& translator, const UOp& node) {
  const UOps &from = node[0].shape(), &to = node.shape();
  Value x = translator.of(node[0]);
  UOps before = common_shape(UOps(from.size(), index(1)), x.shape), after = to;
  if (before != from) {
    const auto elements = [](const UOps& shape, size_t axes) {
      return product_of({shape.data(), shape.data() + axes});
    };
    for (size_t first = 0, end = 1, target = 0; end <= from.size(); ++end) {
      size_t target_end = end == from.size() ? to.size() : target;
      while (end < from.size() && target_end <= to.size() && elements(to, target_end) != elements(from, end))
        ++target_end;
      if (target_end > to.size()) continue;
      const bool repeats = std::all_of(&before[first], before.data() + end, [](const UOp& e) { return equals(e, 1); });
      for (; first < end; ++first) before[first] = repeats ? index(1) : from[first];
      for (; target < target_end; ++target) after[target] = repeats ? index(1) : to[target];
    }
    x = translator.expand(x, before);
  }
  for (Value same = x; same; same = translator.producer(same).reshaped) {
    if (same.shape.size() <= after.size() && without_leading_ones(same.shape) == without_leading_ones(after))
      return same;
  }
  return translator.reshape(x, after);
}

/// Of the node's rank, and with its extent along `axis`.
Value whole_along(Translator& translator, const UOp& node, int axis) {
  UOps column(node.rank(), index(1));
  column[axis] = node.shape()[axis];
  const Value x = translator.of(node);
  return translator.expand(x, common_shape(column, x.shape));
}

UOps with_extent(UOps shape, int axis, const UOp& extent) {
  shape[axis] = extent;
  return shape;
}

Value sliced(Translator& translator, const UOp& node) {
  const auto [axis, step] = node.as<Stride>();
  const Value x = translator.ranked(translator.of(node[0]), node.rank());
  if (equals(x.shape[axis], 1)) return translator.of(node[0]);
  // Backwards it may end before the first element, which only a position from the end can say.
  const UOp end = node[1] + node[2] * step - (step < 0 ? x.shape[axis] : index(0));
  Values inputs{x, translator.list_of({node[1]}), translator.list_of({end}), translator.list({axis})};
  if (step != 1) inputs.push_back(translator.list({step}));
  return translator.apply("Slice", inputs, with_extent(x.shape, axis, node[2]));
}

Value padded(Translator& translator, const UOp& node) {
  const int axis = node.as<Along>().axis;
  const UOp before = simplify(maximum(node[2], 0)), after = simplify(maximum(node[3], 0));
  const bool crops = node[2].bounds().min < 0 || node[3].bounds().min < 0;
  const Value x = whole_along(translator, node[0], axis);
  const UOp extent = crops ? simplify(before + x.shape[axis] + after) : node.shape()[axis];
  // For every axis: ONNX Runtime overlooks a list of axes when it moves a Transpose past this.
  UOps amounts(2 * x.shape.size(), index(0));
  amounts[axis] = before, amounts[axis + x.rank()] = after;
  const Values inputs{x, translator.list_of(amounts), translator.of(node[1])};
  const bool grows = !equals(before, 0) || !equals(after, 0);
  Value y = grows ? translator.apply("Pad", inputs, with_extent(x.shape, axis, extent)) : x;
  if (!crops) return y;
  return translator.of(slice(translator.node_for(y), axis, before - node[2], node.shape()[axis]));
}

Value windowed(Translator& translator, const UOp& node) {
  const auto [axis, size, stride, dilation] = node.as<Sliding>();
  const UOps grid{node.shape()[axis], index(size)};
  const Value places = translator.whole(positions(grid, 0, i64) * stride + positions(grid, 1, i64) * dilation);
  const Value x = whole_along(translator, node[0], axis);
  UOps shape = with_extent(x.shape, axis, grid[1]);
  shape.insert(shape.begin() + axis, grid[0]);
  const Value windows = translator.apply("Gather", {x, places}, shape, {{"axis", int64_t{axis}}});
  return translator.of(move_axis(translator.node_for(windows), axis + 1, node.rank() - 1));
}

Value gathered(Translator& translator, const UOp& node) {
  const int axis = node.as<Along>().axis;
  const Attributes along{{"axis", int64_t{axis}}};
  const Value given = translator.of(node[1]);
  if (translator.comes_from(given, "TopK") && node[1].shape() == given.shape) {
    return translator.apply("GatherElements", {translator.whole(node[0]), given}, node.shape(), along);
  }
  const Values bounded{translator.cast(given, i64), translator.of(index(0)), translator.of(node[0].shape()[axis] - 1)};
  const Value places = translator.apply("Clip", bounded, given.shape);
  const UOps column = with_extent(UOps(node.rank(), index(1)), axis, node.shape()[axis]);
  if (common_shape(column, places.shape) != column) {
    const Values inputs{translator.whole(node[0]), translator.expand(places, node.shape())};
    return translator.apply("GatherElements", inputs, node.shape(), along);
  }
  const Value x = whole_along(translator, node[0], axis);
  const Value vector = translator.reshape(translator.expand(places, column), {column[axis]});
  return translator.apply("Gather", {x, vector}, with_extent(x.shape, axis, column[axis]), along);
}

/// Updates that are out of range go to one more element, which is then dropped.
Value scattered(Translator& translator, const UOp& node) {
  const auto [axis, kind] = node.as<Update>();
  const UOp &length = node.shape()[axis], indices = cast(node[1], i64), spare = cast(length, i64);
  const UOp base = pad(node[0], axis, index(0), index(1), constant(node.dtype(), 0));
  const UOp places = where((indices < 0) | (indices > spare), spare, indices);
  Attributes attributes{{"axis", int64_t{axis}}};
  if (kind == Update::add) attributes["reduction"] = "add";
  const Values inputs{translator.whole(base), translator.whole(places), translator.whole(node[2])};
  const Value y = translator.apply("ScatterElements", inputs, base.shape(), attributes);
  return translator.of(slice(translator.node_for(y), axis, index(0), length));
}

Value concatenated(Translator& translator, const UOp& node) {
  const int axis = node.as<Along>().axis;
  Values parts;
  for (const UOp& part : node.sources()) {
    if (!equals(part.shape()[axis], 0)) parts.push_back(translator.whole(part));
  }
  return translator.apply("Concat", parts, node.shape(), {{"axis", int64_t{axis}}});
}

}  // namespace

Value translate_movement(Translator& translator, const UOp& node) {
  switch (node.op()) {
    case Op::Reshape: return reshaped(translator, node);
    case Op::Expand: return translator.of(node[0]);
    case Op::Permute: {
      const std::vector<int>& axes = node.as<Permutation>().axes;
      return translator.transpose(translator.ranked(translator.of(node[0]), node.rank()), {axes.begin(), axes.end()});
    }
    case Op::Slice: return sliced(translator, node);
    case Op::Window: return windowed(translator, node);
    case Op::Pad: return padded(translator, node);
    case Op::Gather: return gathered(translator, node);
    case Op::Scatter: return scattered(translator, node);
    default: return concatenated(translator, node);
  }
}

}  // namespace mind::onnx::exporting
