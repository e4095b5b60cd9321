// What layers share: optional weights, and vectors that run along one axis of a larger tensor.
#pragma once

#include "tensor/check.h"
#include "uop/build.h"
#include "uop/print.h"
#include "uop/tensors.h"

namespace mind::detail {

/// Null if the tensor is undefined. Else it must hold floats, unless `x` doesn't, and have this shape.
inline UOp optional_weight(const char* operation, const char* name, const Tensor& given, const UOps& shape,
                           const UOp& x) {
  if (!given.defined()) return {};
  UOp weight = graph_of(given);
  if (weight.shape() != shape) {
    fail<ShapeError>("{}: {} must be {} for the input {}, not {}", operation, name, uop::shape_string(shape),
                     shape_text(x), shape_text(weight));
  }
  if (uop::is_float(x.dtype())) require_float(operation, weight);
  return weight;
}

/// Lays the axes of `values` from `axis` on, and repeats them along the others.
inline UOp spread_from(const UOp& values, int axis, const UOps& shape) {
  UOps aligned = values.shape();
  aligned.resize(shape.size() - axis, uop::index(1));
  return uop::broadcast(uop::reshape(values, aligned), shape);
}

/// Takes the elements at a vector of i64 `places` along `axis`. Nothing checks them.
inline UOp gather_along(const UOp& x, int axis, const UOp& places) {
  UOps shape = x.shape();
  shape[axis] = places.shape()[0];
  return make(uop::Op::Gather, {x, spread_from(places, axis, shape)}, uop::Along{axis});
}

}  // namespace mind::detail
