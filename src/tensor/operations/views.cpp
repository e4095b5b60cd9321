// The methods of Tensor that only rearrange its elements.
#include <algorithm>

#include "tensor/check.h"
#include "tensor/operations/movement.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/print.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

/// A bound of a slice, within [0, length].
UOp clamped_bound(const Dim& given, const UOp& length) {
  const UOp bound = clamped(Access::extent(given), length.bounds().max + 1);
  return simplify(minimum(maximum(uop::where(bound < 0, bound + length, bound), 0), length));
}

/// `count` elements from `given`, which counts from the end if it is negative. Null if it depends on the symbols
/// whether they are all there.
UOp checked_part(const char* operation, const UOp& x, int axis, const Dim& given, const UOp& count) {
  const UOp &length = x.shape()[axis], near = clamped(Access::extent(given), length.bounds().max + 1);
  const UOp start = near.bounds().max < 0 ? near + length : near;
  if (proves_less(start, index(0)) || proves_less(length, start + count)) {
    const std::string from = to_string(Access::extent(given));
    fail<IndexError>(
        "{}: {} is out of range for axis {} of {}", operation,
        equals(count, 1) ? "index " + from : support::text("a length of {} from {}", to_string(count), from), axis,
        shape_text(x));
  }
  return proves_less(index(-1), start) && proves_less(start + count - 1, length) ? slice(x, axis, start, count) : UOp();
}

Tensor selected(const char* operation, const UOp& x, int axis, const Dim& position) {
  const UOp part = checked_part(operation, x, axis, position, index(1));
  if (!part) {
    fail<IndexError>("{}: index {} may be out of range for axis {} of {}; narrow() checks it at run time", operation,
                     to_string(Access::extent(position)), axis, shape_text(x));
  }
  return result(operation, reshape_axis(part, axis, {}));
}

/// An axis whose extent decides how many tensors there are.
int64_t fixed_length(const char* operation, const UOp& x, int axis) {
  const std::optional<int64_t> length = integer_of(x.shape()[axis]);
  if (!length) {
    fail<TraceError>("{}: the number of parts would depend on the symbolic axis {} of {}", operation, axis,
                     shape_text(x));
  }
  return *length;
}

std::vector<Tensor> equal_parts(const char* operation, const UOp& x, int axis, int64_t size) {
  const int64_t length = fixed_length(operation, x, axis);
  std::vector<Tensor> parts;
  for (int64_t start = 0; start < length || parts.empty(); start += size) {
    parts.push_back(result(operation, slice(x, axis, index(start), index(std::min(size, length - start)))));
  }
  return parts;
}

}  // namespace

int detail::real_axis(const char* operation, const UOp& x, int axis) {
  if (x.rank() == 0) fail<ShapeError>("{}: a scalar has no axes", operation);
  return checked_axis(operation, x, axis);
}

int detail::new_axis(const char* operation, const UOp& x, int axis) {
  if (axis < -x.rank() - 1 || axis > x.rank()) {
    fail<ShapeError>("{}: a new axis of {} must be from {} to {}, not {}", operation, shape_text(x), -x.rank() - 1,
                     x.rank(), axis);
  }
  return axis < 0 ? axis + x.rank() + 1 : axis;
}

UOp detail::repeated(const char* operation, const UOp& x, int axis, const UOp& times, Repeat what) {
  const int copy = what == Repeat::whole ? axis : axis + 1;
  UOps single = x.shape(), joined = x.shape();
  single.insert(single.begin() + copy, index(1));
  UOps copies = single;
  copies[copy] = times;
  check_size(operation, copies);
  joined[axis] = joined[axis] * times;
  return reshape(broadcast(reshape(x, single), copies), joined);
}

UOp detail::diagonal_of(const UOp& x, int64_t offset, int first, int second) {
  const int row = x.rank() - 2, column = row + 1;
  const UOp matrices = move_axis(move_axis(x, first, column), second > first ? second - 1 : second, column);
  const UOp &height = matrices.shape()[row], &width = matrices.shape()[column];
  offset = std::clamp(offset, -height.bounds().max, width.bounds().max);
  const int64_t top = std::max<int64_t>(-offset, 0), left = std::max<int64_t>(offset, 0);
  const UOp rows = slice(matrices, row, index(top), maximum(minimum(height - top, width - left), 0));
  UOps shape = rows.shape();
  shape[column] = index(1);
  return reshape_axis(make(Op::Gather, {rows, positions(shape, row, i64) + left}, Along{column}), column, {});
}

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
  return selected("[]", x, 0, position);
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

Tensor Tensor::narrow(int axis, const Dim& start, const Dim& length) const {
  const UOp x = graph_of(*this);
  const int along = real_axis("narrow", x, axis);
  const UOp part = checked_part("narrow", x, along, start, checked_shape("narrow", {length})[0]);
  if (part) return result("narrow", part);
  return narrow(along, result("narrow", uop::cast(Access::extent(start), i64), &device_of(x)), length);
}

Tensor Tensor::select(int axis, const Dim& position) const {
  const UOp x = graph_of(*this);
  return selected("select", x, real_axis("select", x, axis), position);
}

Tensor Tensor::squeeze() const {
  const UOp x = graph_of(*this);
  UOps shape = x.shape();
  std::erase(shape, index(1));
  return result("squeeze", uop::reshape(x, shape));
}

Tensor Tensor::squeeze(const Axes& axes) const {
  const UOp x = graph_of(*this);
  const std::vector<int> listed = checked_axes("squeeze", x, axes);
  UOps shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!equals(x.shape()[axis], 1) || std::ranges::count(listed, axis) == 0) shape.push_back(x.shape()[axis]);
  }
  return result("squeeze", uop::reshape(x, shape));
}

Tensor Tensor::unsqueeze(int axis) const {
  const UOp x = graph_of(*this);
  UOps shape = x.shape();
  shape.insert(shape.begin() + new_axis("unsqueeze", x, axis), index(1));
  return result("unsqueeze", uop::reshape(x, shape));
}

Tensor Tensor::flatten(int first, int last) const {
  const UOp x = graph_of(*this);
  const int from = checked_axis("flatten", x, first), to = checked_axis("flatten", x, last);
  if (from > to) fail<ShapeError>("flatten: axis {} comes after axis {} in {}", first, last, shape_text(x));
  UOps shape = x.shape();
  const auto begin = shape.begin() + from, end = shape.begin() + std::min(to + 1, x.rank());
  const UOp joined = product_of({begin, end});
  shape.insert(shape.erase(begin, end), joined);
  return result("flatten", uop::reshape(x, shape));
}

Tensor Tensor::unflatten(int axis, const Shape& extents) const {
  const UOp x = graph_of(*this);
  const int along = real_axis("unflatten", x, axis);
  const std::string source = support::text("axis {} of {}", along, shape_text(x));
  return result("unflatten", reshape_axis(x, along, fitted_shape("unflatten", extents, x.shape()[along], source)));
}

Tensor Tensor::movedim(int from, int to) const {
  const UOp x = graph_of(*this);
  const int source = checked_axis("movedim", x, from), target = checked_axis("movedim", x, to);
  return result("movedim", x.rank() == 0 ? x : move_axis(x, source, target));
}

Tensor Tensor::repeat(const Shape& times) const {
  UOp x = graph_of(*this);
  const UOps counts = checked_shape("repeat", times);
  if (std::ssize(counts) < x.rank()) {
    fail<ShapeError>("repeat: needs a count for each axis of {}, not {}", shape_text(x), shape_string(counts));
  }
  UOps shape = x.shape();
  shape.insert(shape.begin(), counts.size() - shape.size(), index(1));
  x = uop::reshape(x, shape);
  for (int axis = 0; axis < x.rank(); ++axis) x = repeated("repeat", x, axis, counts[axis], Repeat::whole);
  return result("repeat", x);
}

Tensor Tensor::unfold(int axis, int64_t size, int64_t step) const {
  const UOp x = graph_of(*this);
  const int along = real_axis("unfold", x, axis);
  const Interval length = x.shape()[along].bounds();
  if (step < 1) fail<ShapeError>("unfold: the step must be positive, not {}", step);
  if (size < 0 || size > length.min) {
    fail<ShapeError>("unfold: a window of {} doesn't fit into axis {} of {}", size, along, shape_text(x));
  }
  return result("unfold", make(Op::Window, {x}, Sliding{along, size, std::min(step, length.max + 1), 1}));
}

Tensor Tensor::diagonal(int64_t offset, int first, int second) const {
  const UOp x = graph_of(*this);
  if (x.rank() < 2) fail<ShapeError>("diagonal: needs two axes, not {}", shape_text(x));
  const std::vector<int> axes = checked_axes("diagonal", x, {first, second});
  return result("diagonal", diagonal_of(x, offset, axes[0], axes[1]));
}

std::vector<Tensor> Tensor::split(int64_t size, int axis) const {
  const UOp x = graph_of(*this);
  const int along = real_axis("split", x, axis);
  if (size < (equals(x.shape()[along], 0) ? 0 : 1)) fail<ShapeError>("split: the size must be positive, not {}", size);
  return equal_parts("split", x, along, size);
}

std::vector<Tensor> Tensor::split(const Shape& sizes, int axis) const {
  const UOp x = graph_of(*this);
  const int along = real_axis("split", x, axis);
  UOp start = index(0);
  std::vector<Tensor> parts;
  for (const Dim& size : sizes) {
    const UOp count = checked_shape("split", {size})[0];
    parts.push_back(result("split", uop::slice(x, along, start, count)));
    start = clamped(simplify(start + count), most_elements + 1);
  }
  if (start != x.shape()[along]) {
    fail<ShapeError>("split: the sizes add up to {}, but axis {} of {} has {}", to_string(start), along, shape_text(x),
                     to_string(x.shape()[along]));
  }
  return parts;
}

std::vector<Tensor> Tensor::chunk(int64_t count, int axis) const {
  const UOp x = graph_of(*this);
  const int along = real_axis("chunk", x, axis);
  if (count < 1) fail<ShapeError>("chunk: the count must be positive, not {}", count);
  const UOp& length = x.shape()[along];
  if (length.is(Op::Const) && !equals(length, 0)) {
    return equal_parts("chunk", x, along, (length.bounds().max - 1) / count + 1);
  }
  if (!is_multiple(length, count)) {
    fail<TraceError>("chunk: the symbolic axis {} of {} may not divide into {} equal parts", along, shape_text(x),
                     count);
  }
  return split(std::vector(count, Access::dim(floor_div(length, count))), along);
}

std::vector<Tensor> Tensor::unbind(int axis) const {
  const UOp x = graph_of(*this);
  const int along = real_axis("unbind", x, axis);
  const int64_t length = fixed_length("unbind", x, along);
  std::vector<Tensor> parts;
  for (int64_t position = 0; position < length; ++position) parts.push_back(selected("unbind", x, along, position));
  return parts;
}

Tensor Tensor::bitcast(DType dtype) const {
  check_dtype("bitcast", dtype);
  const UOp x = graph_of(detach());
  if (size_of(x.dtype()) != size_of(dtype)) {
    fail<DTypeError>("bitcast: {} and {} differ in size; convert values with cast()", name_of(x.dtype()),
                     name_of(dtype));
  }
  if (dtype == bool_ && x.dtype() != bool_) throw DTypeError("bitcast: not every byte is a bool; compare it with 0");
  return result("bitcast", x.dtype() == dtype ? x : uop::bitcast(x.dtype() == bool_ ? uop::cast(x, u8) : x, dtype));
}

}  // namespace mind
