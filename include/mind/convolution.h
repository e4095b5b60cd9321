// Convolutions of [batch, channels, spatial...] or [channels, spatial...]. An option of type Axes is one number for all
// spatial axes, or one for each.
#pragma once

#include "mind/tensor.h"

namespace mind {

struct ConvOptions {
  Axes stride = 1, padding = 0, dilation = 1;
  int groups = 1;
  /// [filters], or undefined.
  Tensor bias = {};
  /// Permits Winograd's algorithm, which rounds otherwise, for f32 filters of 3 x 3 with no stride, dilation or groups.
  /// It repays for 128 channels or more, in a traced function whose weights stay as they are.
  bool winograd = false;
};
// The weight is [filters, channels / groups, kernel...].
[[nodiscard]] Tensor conv1d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {});
[[nodiscard]] Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {});
[[nodiscard]] Tensor conv3d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {});

struct ConvTransposeOptions {
  Axes stride = 1, padding = 0;
  /// Lengthens the result at its end. It is less than the stride, or than the dilation.
  Axes output_padding = 0;
  Axes dilation = 1;
  int groups = 1;
  /// [filters], or undefined.
  Tensor bias = {};
};
// The gradient of a convolution with respect to its input. The weight is [channels, filters / groups, kernel...].
[[nodiscard]] Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options = {});
[[nodiscard]] Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options = {});
[[nodiscard]] Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options = {});

}  // namespace mind
