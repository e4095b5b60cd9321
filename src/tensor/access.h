// The door between the public classes and the graph.
#pragma once

#include "mind/error.h"
#include "mind/operand.h"
#include "mind/runtime.h"
#include "mind/tensor.h"
#include "tensor/cell.h"

namespace mind::detail {

struct Expression {
  UOp node;
  uint64_t trace;
};

struct Access {
  /// Throws for a Tensor that names nothing.
  static const std::shared_ptr<TensorState>& state(const Tensor& tensor);
  static Tensor tensor(std::shared_ptr<TensorState> state);

  static UOp extent(const Dim& dim);
  static Dim dim(const UOp& extent);

  static device::Device& opened(const Device& device) { return *device.opened_; }
  static Device device(device::Device& opened) { return Device(opened); }

  /// Undefined if the operand is a number or an extent.
  static const Tensor& tensor(const Operand& operand) { return operand.tensor_; }
  static const std::optional<Scalar>& number(const Operand& operand) { return operand.number_; }
  static const std::optional<Dim>& extent(const Operand& operand) { return operand.extent_; }

  static const std::shared_ptr<exec::Context>& context(const Runtime& runtime) { return runtime.context_; }
  static Runtime::Scope enter(std::shared_ptr<exec::Context> context) { return Runtime::Scope(std::move(context)); }
};

/// The tensor's Value as it is now. While tracing, that of a captured tensor is a placeholder.
UOp graph_of(const Tensor& tensor);
/// A new tensor that holds `value`.
Tensor hold(UOp value);
/// A new tensor, with an identity of its own, that is defined by `definition`.
Tensor result(const char* operation, const UOp& definition, device::Device* fallback = nullptr);

/// Keeps a trace's constant apart from equal ones, as numbers are outside a trace. Were two uses of `x * 0.3` one node,
/// `grad` would add their gradients before multiplying, and round otherwise.
UOp distinct(const UOp& scalar);
/// A C++ number in a graph: a kernel argument, so that a new value compiles nothing; in a trace, a constant.
UOp number(Scalar value, DType dtype, device::Device& device);
inline device::Device& device_of(const UOp& value) { return *cell_of(value).device; }

}  // namespace mind::detail
