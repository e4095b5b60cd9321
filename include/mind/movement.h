// Joining, padding and rearranging tensors.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "mind/tensor.h"

namespace mind {

[[nodiscard]] Tensor concat(const std::vector<Tensor>& parts, int axis = 0);
/// Joins tensors of one shape along a new axis.
[[nodiscard]] Tensor stack(const std::vector<Tensor>& parts, int axis = 0);

/// What continues [a, b, c] to the left: [c, b], [a, a] or [b, c].
enum class PadMode { reflect, replicate, circular };

/// A pair for each axis, from the first. A negative amount crops.
[[nodiscard]] Tensor pad(const Tensor& x, const std::vector<std::pair<int64_t, int64_t>>& before_after_per_axis,
                         Scalar value = 0);
[[nodiscard]] Tensor pad(const Tensor& x, const std::vector<std::pair<int64_t, int64_t>>& before_after_per_axis,
                         PadMode mode);

/// Moves elements towards the end, where they wrap around: in row-major order, or along each axis by its shift.
[[nodiscard]] Tensor roll(const Tensor& x, int64_t shift);
[[nodiscard]] Tensor roll(const Tensor& x, const Axes& shifts, const Axes& axes);
/// Repeats each element in turn: of the flattened tensor, or along an axis.
[[nodiscard]] Tensor repeat_interleave(const Tensor& x, const Dim& repeats);
[[nodiscard]] Tensor repeat_interleave(const Tensor& x, const Dim& repeats, int axis);

// The main diagonal is number 0, and those above it are positive.
/// Zeroes what is above a diagonal of the last two axes.
[[nodiscard]] Tensor tril(const Tensor& x, const Dim& diagonal = 0);
/// Zeroes what is below it.
[[nodiscard]] Tensor triu(const Tensor& x, const Dim& diagonal = 0);
/// A vector's `diag_embed`, or a matrix's `diagonal`.
[[nodiscard]] Tensor diag(const Tensor& x, int64_t offset = 0);
/// Square matrices, on these axes of the result, that have the last axis of `x` as a diagonal and zeros elsewhere.
[[nodiscard]] Tensor diag_embed(const Tensor& x, int64_t offset = 0, int first = -2, int second = -1);

struct MeshgridOptions {
  /// Swaps the first two axes, so that the first vector runs along a row.
  bool xy = false;
};
/// Each vector along an axis of its own, and repeated along the others'.
[[nodiscard]] std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, const MeshgridOptions& options = {});
/// Each expanded to the shape that they all broadcast to.
[[nodiscard]] std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors);

/// [..., channels * factor^2, height, width] to [..., channels, height * factor, width * factor], and back.
[[nodiscard]] Tensor pixel_shuffle(const Tensor& x, int64_t factor);
[[nodiscard]] Tensor pixel_unshuffle(const Tensor& x, int64_t factor);

}  // namespace mind
