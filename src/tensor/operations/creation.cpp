#include "mind/creation.h"

#include <cmath>

#include "support/float_scope.h"
#include "tensor/check.h"
#include "tensor/faults.h"
#include "tensor/operations/movement.h"
#include "tensor/realize.h"
#include "tensor/thread_state.h"
#include "uop/build.h"
#include "uop/polynomial.h"
#include "uop/print.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

Tensor constant_tensor(const char* operation, const Shape& shape, int value, DType dtype) {
  check_dtype(operation, dtype);
  return result(operation, filled(checked_shape(operation, shape), dtype, value));
}

Tensor constant_like(const char* operation, const Tensor& tensor, int value, std::optional<DType> given) {
  const UOp x = graph_of(tensor);
  const DType dtype = given.value_or(x.dtype());
  check_dtype(operation, dtype);
  return result(operation, filled(x.shape(), dtype, value), &device_of(x));
}

DType real_type() { return widest_float(current_context().default_device()); }
UOp real_number(double value) { return number(value, real_type(), current_context().default_device()); }

}  // namespace

Tensor detail::from_host(const void* data, size_t count, DType dtype, const Shape& shape) {
  const UOps extents = fitted_shape("tensor", shape, index(static_cast<int64_t>(count)), "the data");
  return hold(upload(data, dtype, extents, current_context().default_device()));
}

void detail::throw_ragged() { throw ShapeError("tensor: the nested lists differ in length"); }

Tensor tensor(Scalar value) {
  const DType dtype = value.dtype() == f64 ? f32 : value.dtype() == u64 && holds(i64, value) ? i64 : value.dtype();
  const UOp scalar = number(value, dtype, current_context().default_device());
  return scalar.is(Op::Value) ? hold(scalar) : result("tensor", scalar);
}

Tensor zeros(const Shape& shape, DType dtype) { return constant_tensor("zeros", shape, 0, dtype); }
Tensor ones(const Shape& shape, DType dtype) { return constant_tensor("ones", shape, 1, dtype); }

Tensor full(const Shape& shape, Scalar value, DType dtype) {
  check_dtype("full", dtype);
  const UOps extents = checked_shape("full", shape);
  const UOp fill = checked_fill("full", value, dtype, current_context().default_device());
  return result("full", broadcast(fill, extents));
}

Tensor arange(const Dim& stop, DType dtype) {
  check_dtype("arange", dtype);
  return result("arange", positions(checked_shape("arange", {stop}), 0, dtype));
}

Tensor zeros_like(const Tensor& x, std::optional<DType> dtype) { return constant_like("zeros_like", x, 0, dtype); }
Tensor ones_like(const Tensor& x, std::optional<DType> dtype) { return constant_like("ones_like", x, 1, dtype); }

Tensor full_like(const Tensor& x, Scalar value, std::optional<DType> dtype) {
  const UOp like = graph_of(x);
  const DType chosen = dtype.value_or(like.dtype());
  check_dtype("full_like", chosen);
  const UOp fill = checked_fill("full_like", value, chosen, device_of(like));
  return result("full_like", broadcast(fill, like.shape()), &device_of(like));
}

Tensor arange(const Dim& start, const Dim& stop, const Dim& step, DType dtype) {
  check_dtype("arange", dtype);
  const int64_t stride = step.value();
  const UOp first = Access::extent(start), distance = Access::extent(stride < 0 ? start - stop : stop - start);
  if (stride == 0 || proves_less(distance, index(0))) {
    fail<ShapeError>("arange: steps of {} don't lead from {} to {}", stride, to_string(first),
                     to_string(Access::extent(stop)));
  }
  const UOps shape{simplify(maximum(floor_div(distance - 1, (stride < 0 ? -step : step).value()) + 1, 0))};
  check_size("arange", shape);
  device::Device& device = current_context().default_device();
  const UOp values = extent_scalar(first, i64, device) + positions(shape, 0, i64) * number(stride, i64, device);
  return result("arange", cast(values, dtype));
}

Tensor detail::real_range(double start, double stop, double step, DType dtype) {
  const support::StrictFloatScope strict;
  check_dtype("arange", dtype);
  if (!is_float(dtype)) fail<DTypeError>("arange: real bounds or steps make floats, not {}", name_of(dtype));
  const double steps = (stop - start) / step;
  if (!(steps >= 0 && steps <= static_cast<double>(most_elements)) || std::isinf(step)) {
    fail<ShapeError>("arange: steps of {} don't lead from {} to {}", step, start, stop);
  }
  const UOp counter = positions({index(static_cast<int64_t>(std::ceil(steps)))}, 0, real_type());
  return result("arange", cast(real_number(start) + counter * real_number(step), dtype));
}

Tensor linspace(double start, double stop, const Dim& steps, DType dtype) {
  check_dtype("linspace", dtype);
  const UOps shape = checked_shape("linspace", {steps});
  const UOp first = real_number(start), last = real_number(stop), gaps = cast(maximum(shape[0] - 1, 1), real_type());
  const UOp step = (last - first) / gaps, before = positions(shape, 0, real_type()), after = gaps - before;
  // Each half counts from its own end, so that both ends are exact.
  return result("linspace", cast(uop::where(before < after, first + before * step, last - after * step), dtype));
}

Tensor eye(const Dim& size, DType dtype) { return eye(size, size, dtype); }

Tensor eye(const Dim& rows, const Dim& columns, DType dtype) {
  check_dtype("eye", dtype);
  const UOps shape = checked_shape("eye", {rows, columns});
  const DType place = position_type(shape[0] + shape[1]);
  return result("eye", cast(equal(positions(shape, 0, place), positions(shape, 1, place)), dtype));
}

Tensor one_hot(const Tensor& labels, const Dim& classes, DType dtype) {
  check_dtype("one_hot", dtype);
  const UOp given = graph_of(labels), count = Access::extent(classes);
  if (!is_integer(given.dtype())) fail<DTypeError>("one_hot: labels must be integers, not {}", name_of(given.dtype()));
  UOps column = given.shape(), shape = given.shape();
  column.push_back(index(1));
  shape.push_back(count);
  check_size("one_hot", shape);
  const UOp label = as_indices(given);
  report_unless_in_range("one_hot", (label < 0) | (label >= cast(count, i64)), count, device_of(given));
  const UOp hot = equal(broadcast(reshape(label, column), shape), positions(shape, given.rank(), i64));
  return result("one_hot", cast(hot, dtype));
}

}  // namespace mind
