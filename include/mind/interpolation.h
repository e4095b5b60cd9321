// Resizing signals, images and volumes.
#pragma once

#include <initializer_list>

#include "mind/tensor.h"

namespace mind {

/// `linear` is also PyTorch's bilinear and trilinear.
enum class Interpolation { nearest, nearest_exact, linear, bicubic, area };

/// One number, or a list of them.
class Factors : public detail::List<double> {
 public:
  Factors() = default;
  Factors(double factor) { items_.push_back(factor); }
  Factors(std::initializer_list<double> factors) { items_ = factors; }
};

struct InterpolateOptions {
  // Give one of these two, with one entry for all spatial axes or one for each.
  Shape size = {};
  Factors scale_factor = {};
  Interpolation mode = Interpolation::nearest;
  /// Keeps the centres of the corner elements in place, rather than their outer edges. For linear and bicubic.
  bool align_corners = false;
};
/// Resizes the spatial axes of [batch, channels, spatial...].
[[nodiscard]] Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

}  // namespace mind
