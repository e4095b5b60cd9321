// Operations that only rearrange elements.
#include <algorithm>

#include "mind/movement.h"
#include "tensor/check.h"
#include "tensor/promotion.h"
#include "uop/build.h"
#include "uop/print.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

/// Each element of a Concat tests every part, so many parts are joined in groups.
constexpr size_t widest_concat = 16;

int real_axis(const char* operation, const UOp& x, int axis) {
  if (x.rank() == 0) fail<ShapeError>("{}: a scalar has no axes", operation);
  return checked_axis(operation, x, axis);
}

/// A bound of a slice, within [0, length].
UOp clamped_bound(const Dim& given, const UOp& length) {
  const UOp bound = clamped(Access::extent(given), length.bounds().max + 1);
  return simplify(minimum(maximum(uop::where(bound < 0, bound + length, bound), 0), length));
}

UOp joined(UOps parts, int axis) {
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

}  // namespace

Tensor Tensor::reshape(const Shape& shape) const {
  const UOp x = graph_of(*this);
  return result("reshape", uop::reshape(x, fitted_shape("reshape", shape, elements_of(x), shape_text(x))));
}

Tensor Tensor::expand(const Shape& shape) const {
  const UOp x = graph_of(*this);
  UOps extents;
  for (const Dim& dim : shape) extents.push_back(Access::extent(dim));
  bool fits = std::ssize(extents) >= x.rank();
  for (int back = 1; fits && back <= x.rank(); ++back) {
    const UOp& present = x.shape().end()[-back];
    UOp& wanted = extents.end()[-back];
    if (equals(wanted, -1)) wanted = present;
    fits = wanted == present || equals(present, 1);
  }
  if (!fits) {
    fail<ShapeError>("expand: cannot expand {} to {}; only axes of extent 1 repeat", shape_text(x),
                     shape_string(extents));
  }
  check_size("expand", extents);
  return result("expand", broadcast(x, extents));
}

Tensor Tensor::permute(const Axes& axes) const {
  const UOp x = graph_of(*this);
  if (std::ssize(axes) != x.rank()) {
    fail<ShapeError>("permute: [{}] must name each axis of {} once", support::join(axes), shape_text(x));
  }
  return result("permute", uop::permute(x, checked_axes("permute", x, axes)));
}

Tensor Tensor::transpose(int first, int second) const {
  const UOp x = graph_of(*this);
  const int a = checked_axis("transpose", x, first), b = checked_axis("transpose", x, second);
  std::vector<int> axes(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) axes[axis] = axis == a ? b : axis == b ? a : axis;
  return result("transpose", uop::permute(x, axes));
}

Tensor Tensor::flip(const Axes& axes) const {
  UOp x = graph_of(*this);
  for (const int axis : checked_axes("flip", x, axes)) x = uop::flip(x, axis);
  return result("flip", x);
}

Tensor Tensor::operator[](int64_t position) const {
  const UOp x = graph_of(*this);
  if (x.rank() == 0) throw IndexError("[]: a scalar has no axis to index; use item()");
  const UOp& length = x.shape()[0];
  if (position < -length.bounds().min || position >= length.bounds().min) {
    fail<IndexError>("[]: index {} is out of range for the first axis of {}", position, shape_text(x));
  }
  const UOp row = uop::slice(x, 0, position < 0 ? length + position : index(position), index(1));
  return result("[]", reshape_axis(row, 0, {}));
}

Tensor Tensor::slice(int axis, const Dim& start, const Dim& stop, int64_t step) const {
  const UOp x = graph_of(*this);
  const int along = real_axis("slice", x, axis);
  if (step < 1) fail<ShapeError>("slice: the step must be positive, not {}; reverse with flip()", step);
  const UOp &length = x.shape()[along], first = clamped_bound(start, length);
  step = std::min(step, length.bounds().max + 1);
  const UOp count = maximum(ceil_div(clamped_bound(stop, length) - first, step), 0);
  return result("slice", uop::slice(x, along, first, count, step));
}

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) throw ShapeError("concat: needs at least one tensor");
  const UOp first = graph_of(parts[0]);
  const int along = real_axis("concat", first, axis);
  DType dtype = first.dtype();
  UOps values, whole = first.shape();
  whole[along] = index(0);
  for (const Tensor& part : parts) {
    const UOp& value = values.emplace_back(graph_of(part));
    UOps shape = value.shape();
    if (value.rank() == first.rank()) shape[along] = first.shape()[along];
    if (shape != first.shape()) {
      fail<ShapeError>("concat: {} and {} must agree on every axis but {}", shape_text(first), shape_text(value),
                       along);
    }
    whole[along] = simplify(whole[along] + value.shape()[along]);
    check_size("concat", whole);
    dtype = promote("concat", dtype, value.dtype());
  }
  for (UOp& value : values) value = cast(value, dtype);
  return result("concat", joined(values, along));
}

Tensor pad(const Tensor& x, const std::vector<std::pair<int64_t, int64_t>>& before_after_per_axis, Scalar value) {
  UOp input = graph_of(x);
  if (std::ssize(before_after_per_axis) != input.rank()) {
    fail<ShapeError>("pad: needs a pair for each axis of {}, not {}", shape_text(input), before_after_per_axis.size());
  }
  const UOp fill = checked_fill("pad", value, input.dtype(), device_of(input));
  for (int axis = 0; axis < input.rank(); ++axis) {
    const auto [before, after] = before_after_per_axis[axis];
    if (std::min(before, after) < -input.shape()[axis].bounds().max || std::max(before, after) > most_elements) {
      fail<ShapeError>("pad: cannot pad axis {} of {} by {} and {}", axis, shape_text(input), before, after);
    }
    input = uop::pad(input, axis, index(before), index(after), fill);
    check_size("pad", input.shape());
  }
  return result("pad", input);
}

}  // namespace mind
