// What the elementwise operations share: bringing their arguments to one type, one shape and one device.
#pragma once

#include <array>
#include <optional>

#include "tensor/access.h"
#include "tensor/composite.h"
#include "tensor/promotion.h"
#include "uop/build.h"

namespace mind::detail {

/// Two or three operands, which must outlive it. A `condition` takes part in broadcasting, but not in promotion.
class Operands {
 public:
  Operands(const char* operation, std::initializer_list<const Operand*> operands, const UOp& condition = {});

  /// What they promote to.
  DType dtype() const { return dtype_; }

  /// A scalar stays one, and stands for every element.
  UOp fitted(const UOp& x) const;
  UOp as(size_t which, DType dtype) const;
  /// For a result of type `dtype`. Small floats compute in f32 and round once, so a number keeps its precision.
  UOp wide(size_t which, DType dtype) const;
  device::Device& device() const { return *device_; }
  UOp number(Scalar value, DType dtype) const { return detail::number(value, dtype, *device_); }

  /// The operand that is a C++ number or a plain extent and that `dtype` cannot hold, if any.
  std::optional<Scalar> overflowing(DType dtype) const;
  void forbid_overflow(DType dtype) const;

  Tensor finish(const UOp& definition) const { return result(operation_, definition, device_); }
  /// `function` of the first two, as a `dtype`.
  template <class F>
  Tensor compute(DType dtype, F function) const {
    return finish(uop::cast(function(wide(0, dtype), wide(1, dtype)), dtype));
  }
  Tensor apply(uop::Op op, DType dtype) const;

 private:
  void include(const UOp& value);

  const char* operation_;
  std::array<const Operand*, 3> operands_{};
  std::array<UOp, 3> values_;
  DType dtype_;
  UOps shape_;
  device::Device* device_ = nullptr;
};

/// `function` of one tensor, and perhaps of a `parameter`. Integers become f32, and small floats round once at the end.
template <class F>
Tensor real_function(const char* operation, const Tensor& tensor, F function, const UOp& parameter = {}) {
  const UOp given = graph_of(tensor);
  const DType dtype = floating(given.dtype());
  const UOp x = uop::cast(given, widened(dtype));
  return result(operation, uop::cast(named(operation, function(x), {x, parameter}), dtype));
}

/// A C++ number as the second argument of such a function.
inline UOp number_beside(const Tensor& x, Scalar value) {
  return number(value, widened(floating(x.dtype())), device_of(graph_of(x)));
}

/// The tensor's graph, unless it holds bools.
UOp not_bool(const char* operation, const Tensor& tensor);

}  // namespace mind::detail
