// Operations whose positions come from tensors.
#pragma once

#include "mind/tensor.h"

namespace mind {

// Negative indices count from the end. One out of range throws IndexError at the next read or `synchronize`, and
// assignments until then are not applied.
/// Replaces `axis` by the axes of `indices`.
[[nodiscard]] Tensor take(const Tensor& x, const Tensor& indices, int axis = 0);
/// Shaped as `indices`, each of which replaces its own position along `axis`.
[[nodiscard]] Tensor gather(const Tensor& x, int axis, const Tensor& indices);

}  // namespace mind
