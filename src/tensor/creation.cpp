#include "tensor/check.h"
#include "tensor/realize.h"
#include "tensor/thread_state.h"
#include "uop/build.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;

namespace {

Tensor constant_tensor(const char* operation, const Shape& shape, int value, DType dtype) {
  check_dtype(operation, dtype);
  return result(operation, uop::filled(checked_shape(operation, shape), dtype, value));
}

}  // namespace

Tensor detail::from_host(const void* data, size_t count, DType dtype, const Shape& shape) {
  const UOps extents = fitted_shape("tensor", shape, uop::index(static_cast<int64_t>(count)), "the data");
  return hold(upload(data, dtype, extents, current_context().default_device()));
}

void detail::throw_ragged() { throw ShapeError("tensor: the nested lists differ in length"); }

Tensor tensor(Scalar value) {
  const DType dtype = value.dtype() == f64 ? f32 : value.dtype() == u64 && holds(i64, value) ? i64 : value.dtype();
  const UOp scalar = number(value, dtype, current_context().default_device());
  return scalar.is(uop::Op::Value) ? hold(scalar) : result("tensor", scalar);
}

Tensor zeros(const Shape& shape, DType dtype) { return constant_tensor("zeros", shape, 0, dtype); }
Tensor ones(const Shape& shape, DType dtype) { return constant_tensor("ones", shape, 1, dtype); }

Tensor full(const Shape& shape, Scalar value, DType dtype) {
  check_dtype("full", dtype);
  const UOps extents = checked_shape("full", shape);
  const UOp fill = checked_fill("full", value, dtype, current_context().default_device());
  return result("full", uop::broadcast(fill, extents));
}

Tensor arange(const Dim& stop, DType dtype) {
  check_dtype("arange", dtype);
  return result("arange", uop::positions(checked_shape("arange", {stop}), 0, dtype));
}

}  // namespace mind
