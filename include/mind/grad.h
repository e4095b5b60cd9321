// Reverse-mode differentiation.
#pragma once

#include <functional>
#include <initializer_list>
#include <vector>

#include "mind/tensor.h"

namespace mind {

/// A trainable leaf with its own identity, which starts at this value. It stays a parameter when it is assigned.
[[nodiscard]] Tensor param(const Tensor& value);

/// Whether it is a parameter, frozen or not.
bool is_param(const Tensor& x);
/// Whether a gradient can flow through it: it is a parameter that is not frozen, or was computed from one.
bool requires_grad(const Tensor& x);
/// False freezes a parameter: no gradient reaches it, and optimisers leave it alone. A traced function that uses it
/// is traced again.
void set_requires_grad(const Tensor& parameter, bool wanted);

/// Of a loss with one element, with respect to parameters or to tensors computed from them. Lazy, and differentiable
/// again. Zeros for a tensor that the loss doesn't depend on.
[[nodiscard]] Tensor grad(const Tensor& loss, const Tensor& wrt);
[[nodiscard]] std::vector<Tensor> grad(const Tensor& loss, const std::vector<Tensor>& wrt);
[[nodiscard]] std::vector<Tensor> grad(const Tensor& loss, std::initializer_list<Tensor> wrt);

/// Takes the gradient of a result, and gives that of each input: undefined, if there is none.
using Backward = std::function<std::vector<Tensor>(const Tensor& gradient)>;

/// Equals `value`, but passes gradients to `inputs` alone, as `backward` says. That is called at once, if at all, on a
/// gradient that has no value yet, so it may capture by reference, and can neither read the gradient nor assign.
[[nodiscard]] Tensor custom_grad(const Tensor& value, const std::vector<Tensor>& inputs, const Backward& backward);

/// What `forward` returns. Its intermediates are not kept for the backward pass, which computes them again, with the
/// same random draws.
[[nodiscard]] Tensor recompute(const std::function<Tensor()>& forward);

}  // namespace mind
