// Operations whose positions come from tensors.
#include "mind/indexing.h"
#include "mind/reductions.h"
#include "tensor/check.h"
#include "tensor/composite.h"
#include "tensor/faults.h"
#include "tensor/promotion.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/print.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

UOp index_values(const char* operation, const UOp& indices, const UOp& x) {
  if (!is_integer(indices.dtype())) {
    fail<DTypeError>("{}: indices must be integers, not {}", operation, name_of(indices.dtype()));
  }
  define(operation, tuple({indices, x}));  // checks the devices before a fault can be reported
  return as_indices(indices);
}

/// Reports any index that is out of range, and counts negative ones from the end.
UOp checked_indices(const char* operation, const UOp& given, const UOp& x, int axis) {
  const UOp indices = index_values(operation, given, x);
  const UOp &extent = x.shape()[axis], length = cast(extent, i64);
  if (equals(extent, 0) && !equals(elements_of(indices), 0)) {
    fail<IndexError>("{}: axis {} of {} is empty, so every index is out of range", operation, axis, shape_text(x));
  }
  report_unless_in_range(operation, (indices < -length) | (indices >= length), extent, device_of(x));
  return uop::where(indices < 0, indices + length, indices);
}

/// Checks `value` against the part of `target` that it is to replace, and returns the axis.
int slice_axis(const UOp& target, int axis, const UOp& value) {
  const int along = checked_axis("assign_slice", target, axis);
  UOps shape = value.shape();
  if (value.rank() == target.rank() && target.rank() > 0) shape[along] = target.shape()[along];
  if (target.rank() == 0 || shape != target.shape() || proves_less(target.shape()[along], value.shape()[along])) {
    fail<ShapeError>("assign_slice: {} doesn't fit into {} along axis {}", shape_text(value), shape_text(target), axis);
  }
  require_same_dtype("assign_slice", target, value);
  define("assign_slice", tuple({target, value}));
  return along;
}

/// The positions along `axis` of a part of `x` with this shape. `start` is an i64 scalar, which counts from the end if
/// it is negative.
UOp run_of_indices(const char* operation, const UOp& x, int axis, const UOp& start, const UOps& shape,
                   bool known_to_fit) {
  const UOp length = cast(x.shape()[axis], i64), first = uop::where(start < 0, start + length, start);
  const UOp outside = (first < 0) | (first > length - cast(shape[axis], i64));
  if (!known_to_fit) report_unless_in_range(operation, outside, x.shape()[axis], device_of(x));
  return positions(shape, axis, i64) + first;
}

UOp scalar_start(const char* operation, const Tensor& start, const UOp& x) {
  const UOp given = graph_of(start);
  if (!equals(elements_of(given), 1)) {
    fail<ShapeError>("{}: the start must be a scalar, not {}", operation, shape_text(given));
  }
  return reshape(index_values(operation, given, x), {});
}

void overwrite(const Tensor& tensor, int axis, const UOp& start, const UOp& value, bool known_to_fit) {
  const UOp target = graph_of(tensor);
  const UOp indices = run_of_indices("assign_slice", target, axis, start, value.shape(), known_to_fit);
  if (equals(elements_of(value), 0)) return;
  tensor.assign(result("assign_slice", uop::scatter(target, indices, value, {axis, Update::place})));
}

/// The part of `x` that `indices` covers, on all axes but `skipped`.
UOp cropped(const char* operation, UOp x, const UOp& indices, int skipped) {
  const std::string whole = shape_text(x);
  if (x.rank() == 0 || x.rank() != indices.rank()) {
    fail<ShapeError>("{}: {} and the indices {} need the same number of axes", operation, whole, shape_text(indices));
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == skipped) continue;
    if (!proves_less(indices.shape()[axis] - 1, x.shape()[axis])) {
      fail<ShapeError>("{}: the indices {} are larger than {} on axis {}", operation, shape_text(indices), whole, axis);
    }
    x = slice(x, axis, index(0), indices.shape()[axis]);
  }
  return x;
}

/// A list of indices along `axis`, repeated over the other axes of `shape`.
UOp spread_along(const UOp& indices, int axis, const UOps& shape) {
  UOps column(shape.size(), index(1));
  column[axis] = shape[axis];
  return broadcast(reshape(indices, column), shape);
}

Tensor scattered(const char* operation, Update::Kind kind, const UOp& x, int axis, const UOp& given,
                 const UOp& source) {
  const int along = checked_axis(operation, x, axis);
  cropped(operation, x, given, along);
  require_same_dtype(operation, x, source);
  define(operation, tuple({x, source}));
  UOp updates = source.rank() == 0 ? broadcast(source, given.shape()) : cropped(operation, source, given, -1);
  UOp indices = checked_indices(operation, given, x, along);
  // Where the indices cover only part of another axis, the rest gets updates that are skipped.
  for (int other = 0; other < x.rank(); ++other) {
    const UOp rest = other == along ? index(0) : x.shape()[other] - given.shape()[other];
    indices = uop::pad(indices, other, index(0), rest, constant(i64, -1));
    updates = uop::pad(updates, other, index(0), rest, constant(x.dtype(), 0));
  }
  const DType wide = kind == Update::add ? widened(x.dtype()) : x.dtype(), sums = wide == bool_ ? i64 : wide;
  return result(operation, cast(uop::scatter(cast(x, sums), indices, cast(updates, sums), {along, kind}), x.dtype()));
}

Tensor scattered_slices(const char* operation, Update::Kind kind, const Tensor& tensor, int axis, const Tensor& indices,
                        const Tensor& source) {
  const UOp x = graph_of(tensor), given = graph_of(indices), slices = graph_of(source);
  const int along = checked_axis(operation, x, axis);
  UOps shape = x.shape();
  if (x.rank() > 0) shape[along] = elements_of(given);
  if (x.rank() == 0 || given.rank() > 1 || slices.shape() != shape) {
    fail<ShapeError>("{}: {} must have a slice of {} along axis {} for each of the indices {}", operation,
                     shape_text(slices), shape_text(x), axis, shape_text(given));
  }
  define(operation, tuple({x, given}));
  return scattered(operation, kind, x, along, spread_along(given, along, shape), slices);
}

/// The row-major positions of the elements that are true. Their number is read.
Tensor positions_where(const char* operation, const Tensor& mask) {
  if (cell_of(graph_of(mask)).trace != 0) {
    fail<TraceError>("{}: the size of its result depends on data, so it cannot be traced; use where()", operation);
  }
  const Tensor flat = mask.reshape({-1});
  const UOp chosen = graph_of(flat), places = uop::where(chosen, graph_of(cumsum(flat, 0)) - 1, -1);
  const UOp none = filled({index(sum(flat).item<int64_t>())}, i64, 0);
  return result(operation, uop::scatter(none, places, positions(chosen.shape(), 0, i64), {0, Update::place}));
}

}  // namespace

Tensor take(const Tensor& x, const Tensor& indices, int axis) {
  const UOp input = graph_of(x), given = graph_of(indices);
  if (input.rank() == 0) throw ShapeError("take: a scalar has no axes");
  const int along = checked_axis("take", input, axis);
  UOps shape = input.shape();
  shape[along] = elements_of(given);
  check_size("take", shape);  // before a fault can be reported
  const UOp spread = spread_along(checked_indices("take", given, input, along), along, shape);
  const UOp taken = reshape_axis(make(Op::Gather, {input, spread}, Along{along}), along, given.shape());
  return result("take", named("take", taken, {input, as_indices(given)}, {along}));
}

Tensor gather(const Tensor& x, int axis, const Tensor& indices) {
  const UOp input = graph_of(x), given = graph_of(indices);
  const int along = checked_axis("gather", input, axis);
  const UOp table = cropped("gather", input, given, along);
  const UOp gathered = make(Op::Gather, {table, checked_indices("gather", given, input, along)}, Along{along});
  return result("gather", named("gather", gathered, {table, as_indices(given)}, {along}));
}

Tensor scatter(const Tensor& x, int axis, const Tensor& indices, const Tensor& source) {
  return scattered("scatter", Update::replace, graph_of(x), axis, graph_of(indices), graph_of(source));
}

Tensor scatter(const Tensor& x, int axis, const Tensor& indices, Scalar value) {
  const UOp base = graph_of(x), fill = checked_fill("scatter", value, base.dtype(), device_of(base));
  return scattered("scatter", Update::replace, base, axis, graph_of(indices), fill);
}

Tensor scatter_add(const Tensor& x, int axis, const Tensor& indices, const Tensor& source) {
  return scattered("scatter_add", Update::add, graph_of(x), axis, graph_of(indices), graph_of(source));
}

Tensor index_copy(const Tensor& x, int axis, const Tensor& indices, const Tensor& source) {
  return scattered_slices("index_copy", Update::replace, x, axis, indices, source);
}

Tensor index_add(const Tensor& x, int axis, const Tensor& indices, const Tensor& source) {
  return scattered_slices("index_add", Update::add, x, axis, indices, source);
}

Tensor nonzero(const Tensor& x) {
  const UOp found = graph_of(positions_where("nonzero", x.cast(bool_)));
  const UOps column{found.shape()[0], index(1)};
  UOps columns;
  UOps extents = graph_of(x).shape();
  for (UOp& extent : extents) extent = cast(extent, i64);
  for (const UOp& along : unflatten(found, extents)) columns.push_back(reshape(along, column));
  if (columns.empty()) return result("nonzero", slice(reshape(found, column), 1, index(0), index(0)));
  return result("nonzero", make(Op::Concat, columns, Along{1}));
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  if (mask.dtype() != bool_) fail<DTypeError>("masked_select: the mask must be bool, not {}", name_of(mask.dtype()));
  const UOps shape = broadcast_shape("masked_select", graph_of(x).shape(), graph_of(mask).shape());
  const Tensor found = positions_where("masked_select", result("masked_select", broadcast(graph_of(mask), shape)));
  const UOp flat = reshape(broadcast(graph_of(x), shape), {product_of(shape)});
  return result("masked_select", make(Op::Gather, {flat, graph_of(found)}, Along{0}));
}

Tensor Tensor::narrow(int axis, const Tensor& start, const Dim& length) const {
  const UOp x = graph_of(*this), count = Access::extent(length);
  const int along = checked_axis("narrow", x, axis);
  if (x.rank() == 0 || proves_less(x.shape()[along], count)) {
    fail<ShapeError>("narrow: {} elements don't fit into axis {} of {}", to_string(count), axis, shape_text(x));
  }
  UOps shape = x.shape();
  shape[along] = count;
  check_size("narrow", shape);
  const UOp indices = run_of_indices("narrow", x, along, scalar_start("narrow", start, x), shape, false);
  return result("narrow", make(Op::Gather, {x, indices}, Along{along}));
}

void Tensor::assign_slice(int axis, const Dim& start, const Tensor& value) const& {
  const UOp target = graph_of(*this), part = graph_of(value), given = Access::extent(start);
  const int along = slice_axis(target, axis, part);
  const UOp &length = target.shape()[along], near = clamped(given, length.bounds().max + 1);
  const UOp first = near.bounds().max < 0 ? near + length : near;
  const UOp end = first + part.shape()[along];
  if (proves_less(first, index(0)) || proves_less(length, end)) {
    fail<IndexError>("assign_slice: {} from {} is out of range for axis {} of {}", shape_text(part), to_string(given),
                     along, shape_text(target));
  }
  const UOp scalar = start.is_symbolic() ? uop::cast(given, i64) : number(start.value(), i64, device_of(target));
  overwrite(*this, along, scalar, part, proves_less(index(-1), first) && proves_less(end - 1, length));
}

void Tensor::assign_slice(int axis, const Tensor& start, const Tensor& value) const& {
  const UOp target = graph_of(*this), part = graph_of(value);
  overwrite(*this, slice_axis(target, axis, part), scalar_start("assign_slice", start, target), part, false);
}

}  // namespace mind
