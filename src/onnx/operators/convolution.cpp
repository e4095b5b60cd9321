// Convolutions.
#include "onnx/operators/convolution.h"

#include <algorithm>
#include <array>

#include "mind/convolution.h"
#include "mind/elementwise.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"
#include "onnx/operators/windows.h"

namespace mind::onnx {
namespace {

int groups_of(const Call& call) { return static_cast<int>(size_attribute(call, "group", 1)); }

/// With fewer channels the transforms cost more than they save. Larger filters mostly meet small images, where the time
/// goes into reading them, and the transform makes them larger still.
bool repays_winograd(const Call& call, const Tensor& weight) {
  constexpr int64_t fewest_channels = 128, most_pairs = int64_t{256} * 512;
  if (call.node().type != "Conv" || !call.is_fixed(1)) return false;
  const int64_t filters = weight.size(0).value(), channels = weight.size(1).value();
  return std::min(filters, channels) >= fewest_channels && filters * channels <= most_pairs;
}

/// Sets the padding so that the result has the extents that `output_shape` or `auto_pad` asks for, if one does.
void fit_transposed(const Call& call, const Tensor& x, const std::vector<int64_t>& extra, Windows& windows) {
  const std::string rule = padding_rule(call);
  const std::vector<int64_t> wanted = call.integers("output_shape");
  for (int axis = 0; axis < windows.count(); ++axis) {
    if (rule == "VALID") windows.before[axis] = windows.after[axis] = 0;
    if (wanted.empty() && !rule.starts_with("SAME")) continue;
    const Dim extent = x.size(axis + 2), stride = windows.strides[axis];
    const Dim size = wanted.empty() ? extent * stride : wanted.at(wanted.size() - windows.count() + axis);
    const int64_t excess = ((extent - 1) * stride + windows.span(axis) + extra[axis] - size).value();
    const int64_t cut = std::max<int64_t>(excess, 0);
    windows.before[axis] = rule == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
    windows.after[axis] = excess - windows.before[axis];
  }
}

Tensor transposed_convolution_node(const Call& call) {
  const Tensor x = call[0], weight = call[1];
  Windows windows(call, kernel_of(call, x, weight));
  const std::vector<int64_t> extra = sizes_attribute(call, "output_padding", windows.count(), 0);
  fit_transposed(call, x, extra, windows);
  const auto function = std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[windows.count() - 1];
  const int groups = groups_of(call);
  if (windows.before == windows.after && std::ranges::equal(extra, windows.strides, std::less())) {
    return function(x, weight, {windows.strides, windows.before, extra, windows.dilations, groups, call.optional(2)});
  }
  for (int axis = 0; axis < windows.count(); ++axis) {
    windows.before[axis] = -windows.before[axis];
    windows.after[axis] = (Dim(extra[axis]) - windows.after[axis]).value();
  }
  const Tensor y = windows.padded(function(x, weight, {windows.strides, 0, 0, windows.dilations, groups}), 0);
  return call.has(2) ? y + along(call[2], 1, y.rank()) : y;
}

constexpr auto convolution_table = std::to_array<Operator>({
    {"Conv", [](const Call& call) { return convolved(call, call[0], call[1], call.optional(2)); }},
    {"ConvTranspose", transposed_convolution_node},
});

}  // namespace

std::vector<int64_t> kernel_of(const Call& call, const Tensor& x, const Tensor& weight) {
  if (x.rank() < 3 || x.rank() > 5 || weight.rank() != x.rank()) {
    support::fail<ShapeError>("its input and its weight must both have 3, 4 or 5 axes, not {} and {}", x.rank(),
                              weight.rank());
  }
  std::vector<int64_t> kernel = spatial_extents(weight);
  if (call.integers("kernel_shape", kernel) != kernel) throw ShapeError("its kernel_shape is not that of its weight");
  return kernel;
}

Tensor convolved(const Call& call, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  Windows windows(call, kernel_of(call, x, weight), x.shape());
  // The library pads both ends alike. What one end has more of is added first.
  std::vector<int64_t> both(windows.count());
  for (int axis = 0; axis < windows.count(); ++axis) {
    both[axis] = std::min(windows.before[axis], windows.after[axis]);
    windows.before[axis] -= both[axis];
    windows.after[axis] -= both[axis];
  }
  const auto function = std::array{conv1d, conv2d, conv3d}[windows.count() - 1];
  return function(windows.padded(x, 0), weight,
                  {windows.strides, both, windows.dilations, groups_of(call), bias, repays_winograd(call, weight)});
}

Operators convolution_operators() { return convolution_table; }

}  // namespace mind::onnx
