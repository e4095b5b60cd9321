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

// These return a changed copy of `x`; `x.assign(scatter(x, ...))` changes it in place under `jit`. Updates are applied
// in the order of their positions, so the last of equal indices wins, and sums are the same on every device.

/// The converse of `gather`: each element of `source` goes to its own position, but for its index along `axis`.
[[nodiscard]] Tensor scatter(const Tensor& x, int axis, const Tensor& indices, const Tensor& source);
[[nodiscard]] Tensor scatter(const Tensor& x, int axis, const Tensor& indices, Scalar value);
[[nodiscard]] Tensor scatter_add(const Tensor& x, int axis, const Tensor& indices, const Tensor& source);
/// The converse of `take`: `source` has a slice along `axis` for each of a list of indices.
[[nodiscard]] Tensor index_copy(const Tensor& x, int axis, const Tensor& indices, const Tensor& source);
[[nodiscard]] Tensor index_add(const Tensor& x, int axis, const Tensor& indices, const Tensor& source);

// The size of these results depends on data. They compute it at once, and cannot be traced.

/// [count, rank]: the positions of the elements that are not zero, in row-major order.
[[nodiscard]] Tensor nonzero(const Tensor& x);
/// The elements where `mask` is true, in row-major order. The two broadcast.
[[nodiscard]] Tensor masked_select(const Tensor& x, const Tensor& mask);

}  // namespace mind
