// What may stand on either side of an operator.
#pragma once

#include <optional>
#include <utility>

#include "mind/tensor.h"

namespace mind {

/// A tensor, a C++ number or an extent. A number takes the type of the tensor beside it, unless it is of a higher kind.
class Operand {
 public:
  Operand(Tensor tensor) : tensor_(std::move(tensor)) {}
  Operand(Scalar number) : number_(number) {}
  template <detail::Number T>
  Operand(T number) : number_(number) {}
  Operand(Dim extent) : extent_(std::move(extent)) {}

 private:
  friend struct detail::Access;
  Tensor tensor_;
  std::optional<Scalar> number_;
  std::optional<Dim> extent_;
};

}  // namespace mind
