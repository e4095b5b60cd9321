// Operations whose positions come from tensors.
#include "mind/indexing.h"
#include "tensor/check.h"
#include "tensor/faults.h"
#include "uop/build.h"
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
UOp checked_indices(Indexing kind, const char* operation, const UOp& given, const UOp& x, int axis) {
  const UOp indices = index_values(operation, given, x);
  const UOp &extent = x.shape()[axis], length = cast(extent, i64);
  if (equals(extent, 0) && !equals(elements_of(indices), 0)) {
    fail<IndexError>("{}: axis {} of {} is empty, so every index is out of range", operation, axis, shape_text(x));
  }
  report_unless_in_range(kind, (indices < -length) | (indices >= length), extent, device_of(x));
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

/// `start` is an i64 scalar, which counts from the end if it is negative.
void overwrite(const Tensor& tensor, int axis, const UOp& start, const UOp& value, bool known_to_fit) {
  const UOp target = graph_of(tensor);
  const UOp length = cast(target.shape()[axis], i64), count = cast(value.shape()[axis], i64);
  const UOp first = uop::where(start < 0, start + length, start);
  if (!known_to_fit) {
    const UOp outside = (first < 0) | (first > length - count);
    report_unless_in_range(Indexing::assign_slice, outside, target.shape()[axis], device_of(target));
  }
  if (equals(elements_of(value), 0)) return;
  const UOp offset = positions(target.shape(), axis, i64) - first;
  const UOp moved = make(Op::Gather, {value, offset}, Along{axis});
  tensor.assign(result("assign_slice", uop::where((offset >= 0) & (offset < count), moved, target)));
}

}  // namespace

Tensor take(const Tensor& x, const Tensor& indices, int axis) {
  const UOp input = graph_of(x), given = graph_of(indices);
  if (input.rank() == 0) throw ShapeError("take: a scalar has no axes");
  const int along = checked_axis("take", input, axis);
  UOps column(input.rank(), index(1)), shape = input.shape();
  column[along] = shape[along] = elements_of(given);
  check_size("take", shape);  // before a fault can be reported
  const UOp spread = broadcast(reshape(checked_indices(Indexing::take, "take", given, input, along), column), shape);
  return result("take", reshape_axis(make(Op::Gather, {input, spread}, Along{along}), along, given.shape()));
}

Tensor gather(const Tensor& x, int axis, const Tensor& indices) {
  const UOp input = graph_of(x), given = graph_of(indices);
  if (input.rank() == 0 || input.rank() != given.rank()) {
    fail<ShapeError>("gather: {} and the indices {} need the same number of axes", shape_text(input),
                     shape_text(given));
  }
  const int along = checked_axis("gather", input, axis);
  UOp table = input;
  for (int other = 0; other < input.rank(); ++other) {
    if (other == along) continue;
    if (!proves_less(given.shape()[other] - 1, input.shape()[other])) {
      fail<ShapeError>("gather: the indices {} are larger than {} on axis {}", shape_text(given), shape_text(input),
                       other);
    }
    table = slice(table, other, index(0), given.shape()[other]);
  }
  const UOp checked = checked_indices(Indexing::gather, "gather", given, input, along);
  return result("gather", make(Op::Gather, {table, checked}, Along{along}));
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
  const UOp target = graph_of(*this), part = graph_of(value), given = graph_of(start);
  if (!equals(elements_of(given), 1)) {
    fail<ShapeError>("assign_slice: the start must be a scalar, not {}", shape_text(given));
  }
  overwrite(*this, slice_axis(target, axis, part), uop::reshape(index_values("assign_slice", given, target), {}), part,
            false);
}

}  // namespace mind
