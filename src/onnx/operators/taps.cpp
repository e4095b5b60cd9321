#include "onnx/operators/taps.h"

#include <cmath>

#include "mind/creation.h"
#include "mind/elementwise.h"

namespace mind::onnx {
namespace {

/// With distances in place of weights, and all those whose distance is below `radius`.
Taps taps_within(const Tensor& points, int radius, double scale) {
  const auto reach = static_cast<int64_t>(std::ceil(radius / scale));
  const Tensor centres = points.unsqueeze(-1), before = floor(centres), offsets = arange(1 - reach, 1 + reach);
  // A point that is very far away must not wrap around.
  return {clamp(before, -0x1p62, 0x1p62).cast(i64) + offsets, abs(centres - before - offsets) * scale};
}

}  // namespace

Taps Taps::linear(const Tensor& points, double scale) {
  const auto [positions, distances] = taps_within(points, 1, scale);
  return {positions, clamp_min(1 - distances, 0)};
}

Taps Taps::cubic(const Tensor& points, double slope, double scale) {
  const auto [positions, distances] = taps_within(points, 2, scale);
  const Tensor inner = ((slope + 2) * distances - (slope + 3)) * square(distances) + 1;
  const Tensor outer = slope * (distances - 1) * square(distances - 2);
  return {positions, where(distances <= 1, inner, where(distances < 2, outer, 0))};
}

Taps Taps::clamped(const Dim& extent) const { return {clamp(positions, 0, extent - 1), weights}; }

Taps Taps::zeroed_outside(const Dim& extent) const {
  const Tensor inside = clamped(extent).positions;
  return {inside, where(inside == positions, weights, 0)};
}

Taps Taps::crossed(const Taps& next, const Dim& extent) const {
  return {(positions.unsqueeze(-1) * extent + next.positions.unsqueeze(-2)).flatten(-2),
          (weights.unsqueeze(-1) * next.weights.unsqueeze(-2)).flatten(-2)};
}

}  // namespace mind::onnx
