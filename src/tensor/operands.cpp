#include "tensor/operands.h"

#include <algorithm>

#include "tensor/check.h"
#include "tensor/thread_state.h"
#include "uop/tensors.h"

namespace mind::detail {

using namespace uop;

Operands::Operands(const char* operation, std::initializer_list<const Operand*> operands, const UOp& condition)
    : operation_(operation), dtype_(result_type(operation, operands)) {
  if (condition) include(condition);
  std::ranges::copy(operands, operands_.begin());
  for (size_t which = 0; which < operands.size(); ++which) {
    const Operand& operand = *operands_.at(which);
    if (!Access::number(operand) && !Access::extent(operand)) {
      include(values_.at(which) = graph_of(Access::tensor(operand)));
    }
  }
  if (device_ == nullptr) device_ = &current_context().default_device();
}

void Operands::include(const UOp& value) {
  shape_ = broadcast_shape(operation_, shape_, value.shape());
  device_ = &device_of(value);
}

UOp Operands::fitted(const UOp& x) const { return x.rank() == 0 ? x : broadcast(x, shape_); }

UOp Operands::as(size_t which, DType dtype) const {
  const Operand& operand = *operands_.at(which);
  if (const auto& scalar = Access::number(operand)) return number(*scalar, dtype);
  if (const auto& extent = Access::extent(operand)) {
    return extent->is_symbolic() ? distinct(cast(Access::extent(*extent), dtype)) : number(extent->value(), dtype);
  }
  return fitted(cast(values_.at(which), dtype));
}

UOp Operands::wide(size_t which, DType dtype) const {
  return values_.at(which) ? cast(as(which, dtype), widened(dtype)) : as(which, widened(dtype));
}

std::optional<Scalar> Operands::overflowing(DType dtype) const {
  for (const Operand* operand : operands_) {
    if (operand == nullptr) break;
    const std::optional<Dim>& extent = Access::extent(*operand);
    const auto scalar = extent && !extent->is_symbolic() ? Scalar(extent->value()) : Access::number(*operand);
    if (scalar && !holds(dtype, *scalar)) return scalar;
  }
  return std::nullopt;
}

void Operands::forbid_overflow(DType dtype) const {
  if (const std::optional<Scalar> scalar = overflowing(dtype)) require_holds(operation_, dtype, *scalar);
}

Tensor Operands::apply(Op op, DType dtype) const {
  return compute(dtype, [op](const UOp& a, const UOp& b) { return binary(op, a, b); });
}

UOp not_bool(const char* operation, const Tensor& tensor) {
  UOp x = graph_of(tensor);
  if (x.dtype() == bool_) fail<DTypeError>("{}: is not defined for bools; use ~, or convert with cast()", operation);
  return x;
}

}  // namespace mind::detail
