// Pools. What the library's own cannot express reduces a view of the windows.
#include "mind/pooling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "mind/elementwise.h"
#include "mind/indexing.h"
#include "mind/reductions.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"
#include "onnx/operators/windows.h"

namespace mind::onnx {
namespace {

std::vector<int64_t> pool_kernel(const Call& call) {
  std::vector<int64_t> kernel = call.attribute<std::vector<int64_t>>("kernel_shape");
  if (std::ssize(kernel) != channels_first(call, 1).rank() - 2) {
    throw ShapeError("its kernel_shape must have an entry for each spatial axis");
  }
  // So long a window would be all padding, and take for ever.
  constexpr int64_t most_excess = 1 << 16;
  for (int axis = 2; const int64_t size : kernel) {
    if (size > call[0].size(axis++).max() + most_excess) call.refuse("a kernel of {} is far beyond its input", size);
  }
  return kernel;
}

struct Pool {
  explicit Pool(const Call& call)
      : x(call[0]),
        windows(call, pool_kernel(call), x.shape()),
        rounds_up(call.flag("ceil_mode") && !padding_rule(call).starts_with("SAME")) {}

  /// Nothing if the library's pools cannot do it.
  std::optional<PoolOptions> options() const {
    const auto is_within_half = [](int64_t padding, int64_t size) { return 2 * padding <= size; };
    if (windows.count() > 3 || windows.before != windows.after) return std::nullopt;
    if (!std::ranges::equal(windows.before, windows.kernel, is_within_half)) return std::nullopt;
    return PoolOptions{windows.strides, windows.before, windows.dilations, rounds_up};
  }

  /// With enough more padding to round the number of windows up, but so that none starts past the last element.
  Windows overhanging() const {
    Windows longer = windows;
    for (int axis = 0; rounds_up && axis < windows.count(); ++axis) {
      longer.after[axis] += std::clamp<int64_t>(windows.span(axis) - windows.after[axis], 1, windows.strides[axis]) - 1;
    }
    return longer;
  }

  Tensor x;
  Windows windows;
  bool rounds_up;
};

/// Where each element is in the flattened input.
Tensor flat_positions(const Tensor& x, bool is_column_major) {
  std::vector<int64_t> order = axes_between(0, x.rank());
  if (is_column_major) std::reverse(order.begin() + 2, order.end());
  return arange(elements_between(x.shape(), 0, x.rank())).reshape(x.permute(order).shape()).permute(order);
}

Outputs max_pool_node(const Call& call) {
  const Pool pool(call);
  const Tensor& x = pool.x;
  const Windows windows = pool.overhanging();
  const Tensor real = is_real(x) ? x : x.cast(f32);
  if (windows.count() <= 3 && !call.wants(1)) {
    const auto function = std::array{max_pool1d, max_pool2d, max_pool3d}[windows.count() - 1];
    if (const std::optional<PoolOptions> options = pool.options()) return {function(x, windows.kernel, *options)};
    const Tensor padded = windows.padded(real, -INFINITY);
    return {function(padded, windows.kernel, {windows.strides, 0, windows.dilations}).cast(x.dtype())};
  }
  const Tensor view = windows.view(real, -INFINITY), maxima = max(view, -1, true);
  const Tensor places = windows.view(flat_positions(x, call.flag("storage_order")), -1);
  const Tensor first = argmax(((view == maxima) | isnan(view)) & (places >= 0), -1, true);
  return {maxima.squeeze(-1).cast(x.dtype()), gather(places, -1, first).squeeze(-1)};
}

Tensor average_pool_node(const Call& call) {
  const Pool pool(call);
  const Tensor& x = pool.x;
  const bool counts_padding = call.flag("count_include_pad");
  if (std::optional<PoolOptions> options = pool.options(); options && std::ranges::max(pool.windows.dilations) == 1) {
    options->count_include_pad = counts_padding;
    return std::array{avg_pool1d, avg_pool2d, avg_pool3d}[x.rank() - 3](x, pool.windows.kernel, *options);
  }
  Windows windows = pool.overhanging();
  const Tensor sums = sum(windows.view(as_wide_float(x), 0), -1);
  Tensor counted = ones(spatial_extents(x));
  if (counts_padding) {
    counted = pool.windows.padded(counted, 1);
    std::ranges::fill(windows.before, 0);
    std::ranges::transform(windows.after, pool.windows.after, windows.after.begin(), std::minus());
  }
  return (sums / sum(windows.view(counted, 0), -1)).cast(x.dtype());
}

double order_of(const Call& call) { return static_cast<double>(size_attribute(call, "p", 2)); }

Tensor norm_pool_node(const Call& call) { return norm(Pool(call).overhanging().view(call[0], 0), order_of(call), -1); }

Tensor max_unpool_node(const Call& call) {
  const Tensor x = call[0];
  const Windows windows(call, pool_kernel(call));
  std::vector<Dim> shape{x.size(0), x.size(1)};
  for (int axis = 0; axis < windows.count(); ++axis) {
    const int64_t padding = windows.before[axis] + windows.after[axis];
    shape.push_back((x.size(axis + 2) - 1) * windows.strides[axis] + windows.kernel[axis] - padding);
  }
  if (call.has(2)) shape = call.read_dims(2);
  return scatter(zeros(shape, x.dtype()).flatten(), 0, call[1].flatten(), x.flatten()).reshape(shape);
}

Axes spatial_axes(const Call& call) { return axes_between(2, channels_first(call, 0).rank()); }

constexpr auto pooling_table = std::to_array<Operator>({
    {"AveragePool", average_pool_node},
    {"GlobalAveragePool", [](const Call& call) { return mean(call[0], spatial_axes(call), true); }},
    {"GlobalLpPool", [](const Call& call) { return norm(call[0], order_of(call), spatial_axes(call), true); }},
    {"GlobalMaxPool", [](const Call& call) { return max(call[0], spatial_axes(call), true); }},
    {"LpPool", norm_pool_node},
    {"MaxPool", max_pool_node},
    {"MaxUnpool", max_unpool_node},
});

}  // namespace

Operators pooling_operators() { return pooling_table; }

}  // namespace mind::onnx
