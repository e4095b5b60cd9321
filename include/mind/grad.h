// Reverse-mode differentiation.
#pragma once

#include <initializer_list>
#include <vector>

#include "mind/tensor.h"

namespace mind {

/// A trainable leaf with its own identity, which starts at this value. It stays a parameter when it is assigned.
[[nodiscard]] Tensor param(const Tensor& value);

/// Of a loss with one element, with respect to parameters or to tensors computed from them. Lazy, and differentiable
/// again. Zeros for a tensor that the loss doesn't depend on.
[[nodiscard]] Tensor grad(const Tensor& loss, const Tensor& wrt);
[[nodiscard]] std::vector<Tensor> grad(const Tensor& loss, const std::vector<Tensor>& wrt);
[[nodiscard]] std::vector<Tensor> grad(const Tensor& loss, std::initializer_list<Tensor> wrt);

}  // namespace mind
