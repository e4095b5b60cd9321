// Pooling over the last one, two or three axes. An argument of type Axes is one number for all of them, or one for
// each.
#pragma once

#include "mind/tensor.h"

namespace mind {

struct PoolOptions {
  /// Empty: the kernel's size.
  Axes stride = std::initializer_list<int>{};
  Axes padding = 0;
  /// Only max pooling has one.
  Axes dilation = 1;
  /// Keeps a last window that runs past the end.
  bool ceil_mode = false;
  /// Whether an average counts the padding, as zeros.
  bool count_include_pad = true;
};
[[nodiscard]] Tensor max_pool1d(const Tensor& x, const Axes& kernel, const PoolOptions& options = {});
[[nodiscard]] Tensor max_pool2d(const Tensor& x, const Axes& kernel, const PoolOptions& options = {});
[[nodiscard]] Tensor max_pool3d(const Tensor& x, const Axes& kernel, const PoolOptions& options = {});
[[nodiscard]] Tensor avg_pool1d(const Tensor& x, const Axes& kernel, const PoolOptions& options = {});
[[nodiscard]] Tensor avg_pool2d(const Tensor& x, const Axes& kernel, const PoolOptions& options = {});
[[nodiscard]] Tensor avg_pool3d(const Tensor& x, const Axes& kernel, const PoolOptions& options = {});

// Of n elements, result i pools those from floor(i * n / size) up to ceil((i + 1) * n / size).
[[nodiscard]] Tensor adaptive_max_pool1d(const Tensor& x, const Axes& size);
[[nodiscard]] Tensor adaptive_max_pool2d(const Tensor& x, const Axes& size);
[[nodiscard]] Tensor adaptive_max_pool3d(const Tensor& x, const Axes& size);
[[nodiscard]] Tensor adaptive_avg_pool1d(const Tensor& x, const Axes& size);
[[nodiscard]] Tensor adaptive_avg_pool2d(const Tensor& x, const Axes& size);
[[nodiscard]] Tensor adaptive_avg_pool3d(const Tensor& x, const Axes& size);

}  // namespace mind
