// Joining, padding and rearranging tensors.
#include "tensor/operations/movement.h"

#include <algorithm>

#include "mind/movement.h"
#include "tensor/check.h"
#include "tensor/promotion.h"
#include "uop/build.h"
#include "uop/infer.h"
#include "uop/print.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

using Amounts = std::vector<std::pair<int64_t, int64_t>>;

/// Each element of a Concat tests every part, so many parts are joined in groups.
constexpr size_t widest_concat = 16;

UOps graphs_of(const char* operation, const std::vector<Tensor>& tensors) {
  if (tensors.empty()) fail<ShapeError>("{}: needs at least one tensor", operation);
  UOps values;
  for (const Tensor& tensor : tensors) values.push_back(graph_of(tensor));
  return values;
}

Tensor concatenated(const char* operation, UOps parts, int axis) {
  DType dtype = parts[0].dtype();
  UOps whole = parts[0].shape();
  whole[axis] = index(0);
  for (const UOp& part : parts) {
    whole[axis] = simplify(whole[axis] + part.shape()[axis]);
    check_size(operation, whole);
    dtype = promote(operation, dtype, part.dtype());
  }
  for (UOp& part : parts) part = cast(part, dtype);
  return result(operation, joined(parts, axis));
}

void check_amounts(const UOp& x, const Amounts& amounts) {
  if (std::ssize(amounts) != x.rank()) {
    fail<ShapeError>("pad: needs a pair for each axis of {}, not {}", shape_text(x), amounts.size());
  }
  UOps shape = x.shape();
  for (int axis = 0; const auto& [before, after] : amounts) {
    if (std::min(before, after) < -shape[axis].bounds().max || std::max(before, after) > most_elements) {
      fail<ShapeError>("pad: cannot pad axis {} of {} by {} and {}", axis, shape_text(x), before, after);
    }
    shape[axis] = simplify(shape[axis] + before + after);
    ++axis;
  }
  check_size("pad", shape);
}

/// The `count` elements that would come before the first.
UOp margin(const UOp& x, int axis, int64_t count, PadMode mode) {
  const UOp& length = x.shape()[axis];
  const int64_t least = mode == PadMode::reflect ? count + 1 : mode == PadMode::circular ? count : 1;
  if (length.bounds().min < least) {
    fail<ShapeError>("pad: to add {} in this mode, axis {} of {} needs an extent of at least {}", count, axis,
                     shape_text(x), least);
  }
  if (mode == PadMode::reflect) return slice(x, axis, index(count), index(count), -1);
  if (mode == PadMode::circular) return slice(x, axis, length - count, index(count));
  return repeated("pad", slice(x, axis, index(0), index(1)), axis, index(count), Repeat::whole);
}

UOp extended(const UOp& x, int axis, int64_t before, int64_t after, PadMode mode) {
  UOps parts{x};
  if (before > 0) parts.insert(parts.begin(), margin(x, axis, before, mode));
  if (after > 0) parts.push_back(flip(margin(flip(x, axis), axis, after, mode), axis));
  return joined(parts, axis);
}

UOp cropped(const UOp& x, int axis, int64_t before, int64_t after) {
  const int64_t first = std::max<int64_t>(-before, 0);
  const UOp part = slice(x, axis, index(first), x.shape()[axis] - first + std::min<int64_t>(after, 0));
  check_size("pad", part.shape());
  return part;
}

Tensor rolled(const Tensor& tensor, int axis, int64_t shift) {
  const UOp x = graph_of(tensor), &length = x.shape()[axis];
  // The doubled axis is a tensor of its own, as the start of a tensor's slice compiles nothing new when it changes.
  const UOp doubled = graph_of(result("roll", joined({x, x}, axis)));
  return result("roll", slice(doubled, axis, index(-shift) % length, length));
}

/// For each element of the matrices, which diagonal it is on.
UOp diagonals(const UOps& shape) {
  const int rank = static_cast<int>(shape.size());
  const DType dtype = position_type(shape[rank - 1] + shape[rank - 2]);
  return positions(shape, rank - 1, dtype) - positions(shape, rank - 2, dtype);
}

Tensor triangle(const char* operation, const Tensor& tensor, const Dim& diagonal, bool lower) {
  const UOp x = graph_of(tensor);
  if (x.rank() < 2) fail<ShapeError>("{}: needs a matrix or a batch of them, not {}", operation, shape_text(x));
  const UOp own = diagonals(x.shape()), reach = x.shape().end()[-1] + x.shape().end()[-2];
  const UOp limit = clamped(Access::extent(diagonal), reach.bounds().max);
  const UOp last = extent_scalar(simplify(maximum(minimum(limit, reach), -reach)), own.dtype(), device_of(x));
  return result(operation, uop::where(lower ? own <= last : own >= last, x, 0));
}

/// Checks the arguments of a pixel shuffle, and returns the axis of the channels.
int channel_axis(const char* operation, const UOp& x, int64_t factor) {
  if (x.rank() < 3) fail<ShapeError>("{}: needs [..., channels, height, width], not {}", operation, shape_text(x));
  if (factor < 1 || factor > bounds_of(i32).max) fail<ShapeError>("{}: the factor cannot be {}", operation, factor);
  return x.rank() - 3;
}

/// Makes two axes of one, the second of extent `divisor`.
UOp divided(const char* operation, const UOp& x, int axis, int64_t divisor) {
  const UOp &length = x.shape()[axis], quotient = simplify(floor_div(length, divisor));
  if (simplify(quotient * divisor) != length) {
    fail<ShapeError>("{}: an extent of {} is no multiple of {}", operation, to_string(length), divisor);
  }
  return reshape_axis(x, axis, {quotient, index(divisor)});
}

}  // namespace

UOp detail::joined(UOps parts, int axis) {
  while (parts.size() > 1) {
    UOps groups;
    for (size_t first = 0; first < parts.size(); first += widest_concat) {
      const auto group = std::span(parts).subspan(first, std::min(widest_concat, parts.size() - first));
      groups.push_back(group.size() == 1 ? group[0] : make(Op::Concat, {group.begin(), group.end()}, Along{axis}));
    }
    parts = std::move(groups);
  }
  return parts[0];
}

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  const UOps values = graphs_of("concat", parts);
  const UOp& first = values[0];
  const int along = real_axis("concat", first, axis);
  for (const UOp& value : values) {
    UOps shape = value.shape();
    if (value.rank() == first.rank()) shape[along] = first.shape()[along];
    if (shape != first.shape()) {
      fail<ShapeError>("concat: {} and {} must agree on every axis but {}", shape_text(first), shape_text(value),
                       along);
    }
  }
  return concatenated("concat", values, along);
}

Tensor stack(const std::vector<Tensor>& parts, int axis) {
  UOps values = graphs_of("stack", parts);
  const UOp first = values[0];
  const int along = new_axis("stack", first, axis);
  UOps shape = first.shape();
  shape.insert(shape.begin() + along, index(1));
  for (UOp& value : values) {
    if (value.shape() != first.shape()) {
      fail<ShapeError>("stack: shapes differ, {} != {}", shape_text(first), shape_text(value));
    }
    value = reshape(value, shape);
  }
  return concatenated("stack", values, along);
}

Tensor pad(const Tensor& x, const Amounts& before_after_per_axis, Scalar value) {
  UOp input = graph_of(x);
  check_amounts(input, before_after_per_axis);
  const UOp fill = checked_fill("pad", value, input.dtype(), device_of(input));
  for (int axis = 0; const auto& [before, after] : before_after_per_axis) {
    input = uop::pad(input, axis++, index(before), index(after), fill);
  }
  return result("pad", input);
}

Tensor pad(const Tensor& x, const Amounts& before_after_per_axis, PadMode mode) {
  UOp input = graph_of(x);
  check_amounts(input, before_after_per_axis);
  for (int axis = 0; const auto& [before, after] : before_after_per_axis) {
    // As in PyTorch, what is cropped off one end can be reflected at the other, but doesn't wrap around to it.
    input = mode == PadMode::circular ? extended(cropped(input, axis, before, after), axis, before, after, mode)
                                      : cropped(extended(input, axis, before, after, mode), axis, before, after);
    ++axis;
  }
  return result("pad", input);
}

Tensor roll(const Tensor& x, int64_t shift) {
  return rolled(x.flatten(), 0, std::max(shift, -INT64_MAX)).reshape(x.shape());
}

Tensor roll(const Tensor& x, const Axes& shifts, const Axes& axes) {
  if (shifts.size() != axes.size()) {
    fail<ShapeError>("roll: needs a shift for each axis, not [{}] for [{}]", support::join(shifts),
                     support::join(axes));
  }
  Tensor moved = x.clone();
  for (int i = 0; i < std::ssize(axes); ++i) moved = rolled(moved, real_axis("roll", graph_of(x), axes[i]), shifts[i]);
  return moved;
}

Tensor repeat_interleave(const Tensor& x, const Dim& repeats) { return repeat_interleave(x.flatten(), repeats, 0); }

Tensor repeat_interleave(const Tensor& x, const Dim& repeats, int axis) {
  constexpr const char* operation = "repeat_interleave";
  const UOp input = graph_of(x), times = checked_shape(operation, {repeats})[0];
  return result(operation, repeated(operation, input, real_axis(operation, input, axis), times, Repeat::elements));
}

Tensor tril(const Tensor& x, const Dim& diagonal) { return triangle("tril", x, diagonal, true); }
Tensor triu(const Tensor& x, const Dim& diagonal) { return triangle("triu", x, diagonal, false); }

Tensor diag(const Tensor& x, int64_t offset) {
  if (x.rank() != 1 && x.rank() != 2) {
    fail<ShapeError>("diag: needs a vector or a matrix, not {}; use diag_embed() or diagonal()",
                     shape_text(graph_of(x)));
  }
  return x.rank() == 1 ? diag_embed(x, offset) : x.diagonal(offset);
}

Tensor diag_embed(const Tensor& x, int64_t offset, int first, int second) {
  const UOp input = graph_of(x);
  const int last = real_axis("diag_embed", input, -1);
  offset = std::clamp(offset, -most_elements, most_elements);
  const UOp columns = uop::pad(input, last, index(std::max<int64_t>(offset, 0)), index(std::max<int64_t>(-offset, 0)),
                               constant(input.dtype(), 0));
  const UOp& side = columns.shape()[last];
  UOps shape = columns.shape();
  shape.push_back(side);
  check_size("diag_embed", shape);
  const UOp rows = broadcast(reshape_axis(columns, last, {index(1), side}), shape);
  const UOp matrices = uop::where(equal(diagonals(shape), offset), rows, 0);
  const std::vector<int> axes = checked_axes("diag_embed", matrices, {first, second});
  const UOp ordered = axes[0] < axes[1] ? matrices : transpose(matrices);
  const auto [low, high] = std::ranges::minmax(axes);
  return result("diag_embed", move_axis(move_axis(ordered, last, low), last + 1, high));
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, const MeshgridOptions& options) {
  const UOps values = graphs_of("meshgrid", vectors);
  const auto axis_of = [&](size_t i) { return options.xy && values.size() > 1 && i < 2 ? 1 - i : i; };
  UOps shape(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].rank() > 1) fail<ShapeError>("meshgrid: needs vectors, not {}", shape_text(values[i]));
    shape[axis_of(i)] = elements_of(values[i]);
  }
  std::vector<Tensor> grids;
  for (size_t i = 0; i < values.size(); ++i) {
    UOps column(shape.size(), index(1));
    column[axis_of(i)] = shape[axis_of(i)];
    grids.push_back(result("meshgrid", broadcast(reshape(values[i], column), shape)));
  }
  return grids;
}

std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors) {
  UOps shape;
  for (const Tensor& tensor : tensors) shape = broadcast_shape("broadcast_tensors", shape, graph_of(tensor).shape());
  std::vector<Tensor> results;
  for (const Tensor& tensor : tensors)
    results.push_back(result("broadcast_tensors", broadcast(graph_of(tensor), shape)));
  return results;
}

Tensor pixel_shuffle(const Tensor& x, int64_t factor) {
  const UOp input = graph_of(x), side = index(factor);
  const int channel = channel_axis("pixel_shuffle", input, factor);
  // [channel, row in the cell, column in the cell, height, width]
  const UOp cells = reshape_axis(divided("pixel_shuffle", input, channel, factor * factor), channel + 1, {side, side});
  UOps shape = input.shape();
  shape.resize(channel);
  shape.insert(shape.end(), {cells.shape()[channel], input.shape()[channel + 1] * side, input.shape().back() * side});
  const UOp spread = move_axis(move_axis(cells, channel + 2, channel + 4), channel + 1, channel + 2);
  return result("pixel_shuffle", reshape(spread, shape));
}

Tensor pixel_unshuffle(const Tensor& x, int64_t factor) {
  constexpr const char* operation = "pixel_unshuffle";
  const UOp input = graph_of(x);
  const int channel = channel_axis(operation, input, factor);
  // [channel, height, row in the cell, width, column in the cell]
  const UOp cells = divided(operation, divided(operation, input, channel + 2, factor), channel + 1, factor);
  const UOp gathered = move_axis(move_axis(cells, channel + 2, channel + 1), channel + 4, channel + 2);
  return result(operation, gathered).flatten(channel, channel + 2);
}

}  // namespace mind
