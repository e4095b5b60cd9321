// Norms. A weight and a bias are optional, and may be of any float type: the result has the type of `x`.
#pragma once

#include <optional>

#include "mind/tensor.h"

namespace mind {

struct LayerNormOptions {
  Tensor weight = {}, bias = {};
  double eps = 1e-5;
  /// The last extents of `x`, which are normalised together. Empty: the shape of the weight or bias, else the last
  /// axis.
  Shape normalized_shape = {};
};
[[nodiscard]] Tensor layer_norm(const Tensor& x, const LayerNormOptions& options = {});

struct RMSNormOptions {
  Tensor weight = {};
  /// If absent, the machine epsilon of f32, or for f64 its own.
  std::optional<double> eps = {};
  /// As for layer_norm.
  Shape normalized_shape = {};
};
[[nodiscard]] Tensor rms_norm(const Tensor& x, const RMSNormOptions& options = {});

// The next three take [batch, channels, ...], and their other tensors are [channels].
struct GroupNormOptions {
  Tensor weight = {}, bias = {};
  double eps = 1e-5;
};
[[nodiscard]] Tensor group_norm(const Tensor& x, int groups, const GroupNormOptions& options = {});
/// A group for each channel.
[[nodiscard]] Tensor instance_norm(const Tensor& x, const GroupNormOptions& options = {});

struct BatchNormOptions {
  Tensor weight = {}, bias = {};
  /// Uses the batch's own statistics, and assigns the running ones unless they are undefined.
  bool training = false;
  double momentum = 0.1, eps = 1e-5;
};
[[nodiscard]] Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                                const BatchNormOptions& options = {});

struct NormalizeOptions {
  /// Positive, and may be infinite.
  double p = 2;
  Axes axis = 1;
  double eps = 1e-12;
};
/// x / max(its p-norm along the axis, eps).
[[nodiscard]] Tensor normalize(const Tensor& x, const NormalizeOptions& options = {});

struct CosineSimilarityOptions {
  int axis = 1;
  double eps = 1e-8;
};
/// The two broadcast, and the result lacks the axis.
[[nodiscard]] Tensor cosine_similarity(const Tensor& a, const Tensor& b, const CosineSimilarityOptions& options = {});

[[nodiscard]] Tensor softmax(const Tensor& x, int axis = -1);
[[nodiscard]] Tensor log_softmax(const Tensor& x, int axis = -1);

}  // namespace mind
