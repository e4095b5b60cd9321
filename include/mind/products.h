// Products that sum over shared axes. Small floats accumulate in f32, and integers in their own type.
#pragma once

#include <concepts>
#include <string_view>
#include <vector>

#include "mind/operand.h"
#include "mind/tensor.h"

namespace mind {

/// Vectors, matrices, and batches that broadcast.
[[nodiscard]] Tensor matmul(const Tensor& a, const Tensor& b);
/// `matmul(a, b) * a_scale * b_scale` for matrices of 8- or 16-bit floats, which may differ in type. The product is
/// scaled in f32 and rounded once. A scale is one number, or one for each row of `a` ([M, 1]) or column of `b` ([1,
/// N]).
[[nodiscard]] Tensor scaled_matmul(const Tensor& a, const Tensor& b, const Operand& a_scale, const Operand& b_scale,
                                   DType result = bf16);
/// Of two vectors.
[[nodiscard]] Tensor outer(const Tensor& a, const Tensor& b);

/// Sums over the last `count` axes of `a` with the first of `b`.
[[nodiscard]] Tensor tensordot(const Tensor& a, const Tensor& b, int count = 2);
/// Sums over these pairs of axes. The result has the other axes of `a`, then those of `b`.
[[nodiscard]] Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& of_a, const Axes& of_b);

/// Einstein's notation, such as "bij,bjk->bik": a letter for each axis, and `...` for any number of them. Letters that
/// the result lacks are summed over. Without `->` it has the `...`, then the letters that appear once, in ASCII order.
[[nodiscard]] Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);
template <std::convertible_to<Tensor>... Others>
[[nodiscard]] Tensor einsum(std::string_view equation, const Tensor& first, const Others&... others) {
  return einsum(equation, std::vector<Tensor>{first, others...});
}

}  // namespace mind
