// Interpolation, as a weighted sum of the elements around a point.
#pragma once

#include "mind/tensor.h"

namespace mind::onnx {

/// The last axis of each runs over the elements around a point.
struct Taps {
  Tensor positions, weights;

  /// The two around each point, weighted by how near they are. A `scale` below 1 reaches more of them.
  static Taps linear(const Tensor& points, double scale = 1);
  /// Likewise for four, by Keys's kernel with this free parameter.
  static Taps cubic(const Tensor& points, double slope, double scale = 1);

  /// Those outside an axis of this extent go to its nearer end.
  Taps clamped(const Dim& extent) const;
  /// And have no weight.
  Taps zeroed_outside(const Dim& extent) const;
  /// Each of these with each of those along the next axis, whose extent is given, as positions in both axes joined.
  Taps crossed(const Taps& next, const Dim& extent) const;
};

}  // namespace mind::onnx
