// The operations that networks are made of, as in torch.nn.functional. An optional tensor is absent if it is undefined.
#pragma once

#include <cstdint>
#include <optional>

#include "mind/convolution.h"
#include "mind/interpolation.h"
#include "mind/losses.h"
#include "mind/normalization.h"
#include "mind/pooling.h"
#include "mind/tensor.h"

namespace mind {

/// [..., in] with a weight [out, in] and a bias [out].
[[nodiscard]] Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

struct EmbeddingOptions {
  /// This row gets no gradient.
  std::optional<int64_t> padding_idx = {};
};
/// Rows of a weight [entries, width]. An index below 0 or past the last is reported as `take` reports one.
[[nodiscard]] Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingOptions& options = {});

/// Zeroes each element with probability `p`, and scales the rest by 1 / (1 - p). It does so in an Evaluation too.
[[nodiscard]] Tensor dropout(const Tensor& x, double p);
// Likewise, for whole channels of [batch, channels, spatial...] or [channels, spatial...].
[[nodiscard]] Tensor dropout1d(const Tensor& x, double p);
[[nodiscard]] Tensor dropout2d(const Tensor& x, double p);
[[nodiscard]] Tensor dropout3d(const Tensor& x, double p);

}  // namespace mind
