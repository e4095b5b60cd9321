#include "onnx/operators/slicing.h"

#include <algorithm>

namespace mind::onnx {
namespace {

/// Beyond any extent, and far from overflow. Files say "to the end" with the greatest integer.
constexpr int64_t far = int64_t{1} << 48;

Dim tamed(const Dim& bound) { return bound.is_symbolic() ? bound : std::clamp(bound.value(), -far, far); }

Dim within(const Dim& bound, const Dim& extent) {
  if (bound.is_symbolic() || extent.is_symbolic()) return bound;
  return std::clamp<int64_t>(bound.value() < 0 ? bound.value() + extent.value() : bound.value(), 0, extent.value());
}

std::vector<Dim> bounds_of(const Call& slice, std::string_view name, int input) {
  if (slice.opset() >= 10) return slice.read_dims(input);
  const std::vector<int64_t> bounds = slice.integers(name);
  return {bounds.begin(), bounds.end()};
}

}  // namespace

std::vector<Cut> cuts_of(const Call& slice, const Shape& shape) {
  const std::vector<Dim> starts = bounds_of(slice, "starts", 1), stops = bounds_of(slice, "ends", 2);
  const std::vector<int64_t> axes = slice.integers_or_input("axes", 3), steps = slice.integers_or_input("steps", 4);
  std::vector<Cut> cuts;
  for (size_t i = 0; i < starts.size(); ++i) {
    const int axis =
        slice.checked_axis(axes.empty() ? static_cast<int64_t>(i) : axes.at(i), static_cast<int>(shape.size()));
    const int64_t step = steps.empty() ? 1 : std::clamp(steps.at(i), -far, far);
    if (step == 0) slice.refuse("a step is 0");
    Dim start = tamed(starts[i]), stop = tamed(stops.at(i));
    if (step < 0) {
      // Position p is -1 - p of the reversed axis. A start before the first element is that element.
      const bool is_inside = start.min() >= -shape[axis].min() || start.min() >= -shape[axis].value();
      start = is_inside ? -1 - start : -1;
      stop = -1 - stop;
    }
    cuts.push_back({axis, step < 0, within(start, shape[axis]), within(stop, shape[axis]), std::abs(step)});
  }
  return cuts;
}

}  // namespace mind::onnx
