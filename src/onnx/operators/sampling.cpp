// Operators that read an image at points that a tensor gives.
#include <algorithm>
#include <array>

#include "mind/creation.h"
#include "mind/elementwise.h"
#include "mind/indexing.h"
#include "mind/movement.h"
#include "mind/products.h"
#include "mind/reductions.h"
#include "onnx/operators/common.h"
#include "onnx/operators/convolution.h"
#include "onnx/operators/tables.h"
#include "onnx/operators/taps.h"
#include "onnx/operators/windows.h"

namespace mind::onnx {
namespace {

/// [..., channels, positions] by taps [..., points, taps] gives [..., channels, points].
Tensor sampled(const Tensor& x, const Taps& taps) {
  const Tensor spread = broadcast_tensors({taps.positions.unsqueeze(-3), sum(x, -1, true).unsqueeze(-1)})[0];
  return sum(gather(x, -1, spread.flatten(-2)).reshape(spread.shape()) * taps.weights.unsqueeze(-3), -1);
}

/// Along one axis, for coordinates that run from -1 to 1.
Taps grid_taps(const Call& call, const Tensor& coordinates, const Dim& extent) {
  const std::string mode = one_of(call, "mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const std::string padding = one_of(call, "padding_mode", {"zeros", "border", "reflection"});
  const bool aligns = call.flag("align_corners");
  const Tensor points = aligns ? (coordinates + 1) / 2 * (extent - 1) : ((coordinates + 1) * extent - 1) / 2;
  const Taps taps = mode == "nearest" ? Taps{round(points).cast(i64).unsqueeze(-1), ones_like(points).unsqueeze(-1)}
                    : mode.ends_with("linear") ? Taps::linear(points)
                                               : Taps::cubic(points, -0.75);
  if (padding != "reflection") return padding == "zeros" ? taps.zeroed_outside(extent) : taps.clamped(extent);
  const Tensor phases = taps.positions % (aligns ? 2 * extent - 2 : 2 * extent);
  return {where(phases < extent, phases, 2 * extent - (aligns ? 2 : 1) - phases), taps.weights};
}

Tensor grid_sample_node(const Call& call) {
  const Tensor x = channels_first(call, 1), grid = as_wide_float(input_of_rank(call, 1, x.rank()));
  if (grid.size(-1) != x.rank() - 2) throw ShapeError("its grid must have a coordinate for each spatial axis");
  Taps taps;
  std::vector<Dim> shape{x.size(0), x.size(1)};
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Taps own = grid_taps(call, grid.select(-1, x.rank() - 1 - axis).flatten(1), x.size(axis));
    taps = axis == 2 ? own : taps.crossed(own, x.size(axis));
    shape.push_back(grid.size(axis - 1));
  }
  return sampled(as_wide_float(x).flatten(2), taps).reshape(shape).cast(x.dtype());
}

Tensor affine_grid_node(const Call& call) {
  const Tensor matrices = as_wide_float(input_of_rank(call, 0, 3));
  const std::vector<Dim> size = call.read_dims(1);
  const int count = static_cast<int>(size.size()) - 2;
  if (count < 1 || matrices.size(1) != count || matrices.size(2) != count + 1) {
    throw ShapeError("its matrices don't fit the number of spatial axes");
  }
  const auto column = [&](int number) {
    std::vector<Dim> shape(count + 2, 1);
    shape.front() = matrices.size(0), shape.back() = count;
    return matrices.select(2, number).reshape(shape);
  };
  Tensor grid = column(count);
  for (int axis = 1; axis <= count; ++axis) {
    const Tensor extent = zeros({}, matrices.dtype()) + size[axis + 1];
    const Tensor doubled = arange(size[axis + 1], matrices.dtype()) * 2;
    const Tensor places = call.flag("align_corners") ? doubled / maximum(extent - 1, 1) : (doubled + 1) / extent;
    grid += along(places - 1, axis, count + 2) * column(count - axis);
  }
  return grid.cast(call[0].dtype());
}

/// A product with the windows, each element of which is read at an offset of its own.
Tensor deformable_convolution_node(const Call& call) {
  const Tensor x = call[0], weight = call[1];
  const Windows windows(call, kernel_of(call, x, weight));
  const int64_t groups = size_attribute(call, "group", 1), shifts = size_attribute(call, "offset_group", 1);
  const int count = windows.count();
  std::vector<Dim> shape{x.size(0), weight.size(0)}, places(windows.kernel.begin(), windows.kernel.end());
  for (int axis = 0; axis < count; ++axis) shape.push_back(windows.positions(axis, x.size(axis + 2)));
  places.insert(places.end(), shape.begin() + 2, shape.end());
  const Dim window = elements_between(places, 0, count), outputs = elements_between(shape, 2, x.rank());
  const Tensor offsets = as_wide_float(call[2]).reshape({x.size(0), shifts, window, count, outputs});
  Taps taps;
  for (int axis = 0; axis < count; ++axis) {
    const Tensor starts = along(arange(shape[axis + 2]), count + axis, 2 * count) * windows.strides[axis];
    const Tensor within = along(arange(windows.kernel[axis]), axis, 2 * count) * windows.dilations[axis];
    const Tensor undeformed = (starts + within - windows.before[axis]).expand(places).flatten();
    const Taps own = Taps::linear(offsets.select(3, axis).flatten(2) + undeformed).zeroed_outside(x.size(axis + 2));
    taps = axis == 0 ? own : taps.crossed(own, x.size(axis + 2));
  }
  Tensor columns = sampled(as_wide_float(x).flatten(2).unflatten(1, {shifts, x.size(1) / shifts}), taps);
  if (call.has(4)) columns *= call[4].reshape({x.size(0), shifts, 1, window * outputs});
  const Tensor filters = as_wide_float(weight).flatten(1).unflatten(0, {groups, weight.size(0) / groups});
  const Tensor y = matmul(filters, columns.reshape({x.size(0), groups, filters.size(2), outputs})).reshape(shape);
  return (call.has(3) ? y + along(call[3], 1, y.rank()) : y).cast(x.dtype());
}

/// The greatest of these counts, and at least 1. It decides a shape, so the model runs untraced.
int64_t most_of(const Tensor& counts) {
  return counts.size(0) == 0 ? 1 : unrolled_steps(std::max<int64_t>(max(counts).item<int64_t>(), 1));
}

/// [regions, rows, columns, taps, channels], for taps along each axis that are [regions, bins, taps].
std::pair<Tensor, Tensor> values_and_weights(const Tensor& x, const Tensor& images, const Taps& rows,
                                             const Taps& columns) {
  const Tensor first_rows = along(take(arange(x.size(0)), images), 0, 4) * x.size(2);
  const Taps down{first_rows + rows.positions.unsqueeze(2), rows.weights.unsqueeze(2)};
  const Taps both = down.crossed({columns.positions.unsqueeze(1), columns.weights.unsqueeze(1)}, x.size(3));
  return {take(as_wide_float(x).movedim(1, 3).flatten(0, 2), both.positions), both.weights.unsqueeze(-1)};
}

/// Along axis 2 or 3. For a maximum, bins with fewer points than others repeat their last.
Taps aligned_taps(const Call& call, int axis, bool averages) {
  const int64_t bins = size_attribute(call, axis == 2 ? "output_height" : "output_width", 1);
  const int64_t ratio = checked_size(call, "sampling_ratio", call.integer("sampling_ratio", 0), 0);
  const bool is_centred = call.opset() >= 16 && one_of(call, "coordinate_transformation_mode",
                                                       {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Tensor boxes = as_wide_float(ratio > 0 ? call[1] : call.computed(1)).reshape({call[2].size(0), 4, 1, 1});
  const Tensor corners = boxes * call.real("spatial_scale", 1) - (is_centred ? 0.5 : 0);
  const Tensor start = corners.select(1, 3 - axis), length = corners.select(1, 5 - axis) - start;
  const Tensor width = (is_centred ? length : maximum(length, 1)) / bins;
  const Tensor counts = ratio > 0 ? full_like(width, ratio) : ceil(width), divisors = maximum(counts, 1);
  const Tensor steps = arange(ratio > 0 ? ratio : most_of(counts), width.dtype());
  const Tensor points =
      start + arange(bins).unsqueeze(1) * width + (minimum(steps, divisors - 1) + 0.5) * width / divisors;
  const Dim extent = call[0].size(axis);
  const Tensor is_read = (points >= -1) & (points <= extent) & (averages ? steps < counts : counts > 0);
  const Taps taps = Taps::linear(clamp(points, 0, extent - 1)).clamped(extent);
  const Tensor weights =
      where(is_read.unsqueeze(-1), averages ? taps.weights / divisors.unsqueeze(-1) : taps.weights, 0);
  return {taps.positions.flatten(2), weights.flatten(2)};
}

Tensor region_align_node(const Call& call) {
  const Tensor x = input_of_rank(call, 0, 4);
  const bool averages = one_of(call, "mode", {"avg", "max"}) == "avg";
  const auto [values, weights] =
      values_and_weights(x, call[2], aligned_taps(call, 2, averages), aligned_taps(call, 3, averages));
  return (averages ? sum(values * weights, 3) : max(values * weights, 3)).movedim(3, 1).cast(x.dtype());
}

/// The elements of each bin along axis 2 or 3. A short bin repeats its last, and an empty one has no weight.
Taps binned_taps(const Call& call, int axis) {
  const int64_t bins = sizes_attribute(call, "pooled_shape", 2, 1)[axis - 2];
  const Tensor scaled =
      as_wide_float(call.computed(1)).reshape({call[1].size(0), 5, 1, 1}) * call.real("spatial_scale", 1);
  const Tensor corners = trunc(scaled + copysign(0.5, scaled)), start = corners.select(1, 4 - axis);
  const Tensor width = maximum(corners.select(1, 6 - axis) - start + 1, 1) / bins, bin = arange(bins).unsqueeze(1);
  const Dim extent = call[0].size(axis);
  const Tensor first = clamp((start + floor(bin * width)).cast(i64), 0, extent);
  const Tensor end = clamp((start + ceil((bin + 1) * width)).cast(i64), 0, extent);
  const Tensor positions = minimum(first + arange(most_of(end - first)), end - 1);
  return Taps{positions, (end > first).cast(f32).expand(positions.shape())}.clamped(extent);
}

Tensor region_pool_node(const Call& call) {
  const Tensor x = input_of_rank(call, 0, 4), images = input_of_rank(call, 1, 2).select(1, 0).cast(i64);
  const auto [values, weights] = values_and_weights(x, images, binned_taps(call, 2), binned_taps(call, 3));
  return max(where(weights > 0, values, 0), 3).movedim(3, 1).cast(x.dtype());
}

constexpr auto sampling_table = std::to_array<Operator>({
    {"AffineGrid", affine_grid_node},
    {"DeformConv", deformable_convolution_node},
    {"GridSample", grid_sample_node},
    {"MaxRoiPool", region_pool_node},
    {"RoiAlign", region_align_node},
});

}  // namespace

Operators sampling_operators() { return sampling_table; }

}  // namespace mind::onnx
