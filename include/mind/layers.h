// The operations that networks are made of.
#pragma once

#include "mind/tensor.h"

namespace mind {

/// Each of the first three is one number for both spatial axes, or one for each.
struct ConvOptions {
  Axes stride = 1, padding = 0, dilation = 1;
  int groups = 1;
};
/// [batch, channels, height, width] with [filters, channels / groups, height, width].
[[nodiscard]] Tensor conv2d(const Tensor& nchw, const Tensor& weight, const ConvOptions& options = {});

struct PoolOptions {
  /// Empty: the kernel's size.
  Axes stride = std::initializer_list<int>{};
  Axes padding = 0;
};
/// Over the last two axes.
[[nodiscard]] Tensor max_pool2d(const Tensor& x, const Axes& kernel, const PoolOptions& options = {});
/// Padding counts as zeros.
[[nodiscard]] Tensor avg_pool2d(const Tensor& x, const Axes& kernel, const PoolOptions& options = {});

[[nodiscard]] Tensor softmax(const Tensor& x, int axis = -1);
[[nodiscard]] Tensor log_softmax(const Tensor& x, int axis = -1);
/// Over the last axis, with an epsilon of 1e-5 and no scale or shift.
[[nodiscard]] Tensor layer_norm(const Tensor& x);
/// Zeroes each element with probability `p`, and scales the rest by 1 / (1 - p).
[[nodiscard]] Tensor dropout(const Tensor& x, double p);

/// The mean loss of logits [batch, classes, ...] or [classes]. Labels are class numbers, of which -100 is ignored,
/// or else probabilities shaped as the logits.
[[nodiscard]] Tensor cross_entropy(const Tensor& logits, const Tensor& labels);

}  // namespace mind
