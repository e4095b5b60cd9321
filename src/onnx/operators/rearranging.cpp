// Padding, cropping, and moving elements between axes.
#include <algorithm>
#include <array>

#include "mind/creation.h"
#include "mind/elementwise.h"
#include "mind/indexing.h"
#include "mind/movement.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"
#include "onnx/operators/windows.h"

namespace mind::onnx {
namespace {

/// For amounts that are symbolic, or that go round the axis more than once.
Tensor padded_by_gather(const Tensor& x, int axis, const Dim& before, const Dim& after, std::string_view mode,
                        const Tensor& fill) {
  const Dim extent = x.size(axis);
  const Tensor positions = arange(before + extent + after) - before;
  if (mode == "wrap") return take(x, positions % extent, axis);
  if (mode == "reflect") return take(x, extent - 1 - abs(positions % (2 * extent - 2) - (extent - 1)), axis);
  if (mode == "edge") return take(x, clamp(positions, 0, extent - 1), axis);
  const Tensor inside = (positions >= 0) & (positions < extent);
  // One more element, as an empty axis has none to gather.
  const Tensor taken = take(pad_axis(x, axis, 0, 1), where(inside, positions, extent), axis);
  return where(along(inside, axis, x.rank()), taken, fill);
}

/// A negative amount crops, before the other end is padded. `fill` is a scalar.
Tensor padded_along(Tensor x, int axis, Dim before, Dim after, std::string_view mode, const Value& fill) {
  if (before.min() < 0 || after.min() < 0) {
    const Dim first = -Dim(std::min<int64_t>(before.value(), 0)), last = -Dim(std::min<int64_t>(after.value(), 0));
    x = x.narrow(axis, first, x.size(axis) - first - last);
    before = before + first, after = after + last;
  }
  if (before == 0 && after == 0) return x;
  const Tensor value = fill.tensor().reshape({}).cast(x.dtype());
  const bool is_long = mode != "constant" && std::max(before.max(), after.max()) >= x.size(axis).min();
  if (before.is_symbolic() || after.is_symbolic() || is_long) {
    return padded_by_gather(x, axis, before, after, mode, value);
  }
  std::vector<std::pair<int64_t, int64_t>> amounts(x.rank());
  amounts[axis] = {before.value(), after.value()};
  if (mode != "constant") {
    return pad(x, amounts,
               mode == "reflect" ? PadMode::reflect
               : mode == "edge"  ? PadMode::replicate
                                 : PadMode::circular);
  }
  if (const std::optional<double> number = fill.number(); number && is_real(x)) return pad(x, amounts, *number);
  return where(pad(ones_like(x, bool_), amounts), pad(x, amounts), value);
}

Value real_constant(double number) { return Value(constant_of(std::vector{static_cast<float>(number)}, {})); }

Tensor pad_node(const Call& call) {
  Tensor x = call[0];
  const std::string mode = one_of(call, "mode", {"constant", "reflect", "edge", "wrap"});
  const std::vector<int64_t> listed = call.integers("pads");
  const std::vector<Dim> pads = call.opset() < 11 ? std::vector<Dim>(listed.begin(), listed.end()) : call.read_dims(1);
  const std::vector<int64_t> axes = call.has(3) ? call.read_integers(3) : axes_between(0, x.rank());
  if (pads.size() != 2 * axes.size()) call.refuse("it needs {} pads, not {}", 2 * axes.size(), pads.size());
  const Value fill = call.has(2) ? call.value(2) : real_constant(call.real("value", 0));
  for (size_t i = 0; i < axes.size(); ++i) {
    x = padded_along(x, call.checked_axis(axes[i], x.rank()), pads[i], pads[axes.size() + i], mode, fill);
  }
  return x;
}

Tensor center_node(const Call& call) {
  Tensor x = call[0];
  const std::vector<int64_t> axes = call.integers("axes", axes_between(0, x.rank()));
  const std::vector<Dim> sizes = call.read_dims(1);
  if (sizes.size() != axes.size()) call.refuse("it needs {} sizes, not {}", axes.size(), sizes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = call.checked_axis(axes[i], x.rank());
    const int64_t growth = (sizes[i] - x.size(axis)).value();
    x = padded_along(x, axis, growth / 2, growth - growth / 2, "constant", real_constant(0));
  }
  return x;
}

Tensor depth_to_space_node(const Call& call) {
  const Tensor x = input_of_rank(call, 0, 4);
  const int64_t side = size_attribute(call, "blocksize");
  if (one_of(call, "mode", {"DCR", "CRD"}) == "CRD") return pixel_shuffle(x, side);
  return pixel_shuffle(x.unflatten(1, {side * side, x.size(1) / (side * side)}).transpose(1, 2).flatten(1, 2), side);
}

Tensor space_to_depth_node(const Call& call) {
  const Tensor x = input_of_rank(call, 0, 4);
  const int64_t side = size_attribute(call, "blocksize");
  return pixel_unshuffle(x, side).unflatten(1, {x.size(1), side * side}).transpose(1, 2).flatten(1, 2);
}

/// Each element is added where a window would have read it.
Tensor columns_to_image_node(const Call& call) {
  const Tensor columns = input_of_rank(call, 0, 3);
  const std::vector<int64_t> image = call.read_integers(1);
  const Windows windows(call, call.read_integers(2));
  if (image.empty() || std::ssize(image) != windows.count()) call.refuse("its image and its block differ in rank");
  const Dim size = elements_between(image, 0, windows.count());
  // The padding goes to one more position, which is then dropped.
  const Tensor places = windows.view(arange(size).reshape(image), size.value()).flatten(0, -2).transpose(0, 1);
  if (columns.size(2) != places.size(1)) throw ShapeError("its input must have a column for each block");
  const Tensor parts = columns.unflatten(1, {columns.size(1) / places.size(0), places.size(0)}).flatten(2);
  const Tensor empty = zeros({parts.size(0), parts.size(1), size + 1}, parts.dtype());
  return index_add(empty, 2, places.flatten(), parts).narrow(2, 0, size).unflatten(2, image);
}

Tensor eye_node(const Call& call) {
  const Tensor x = input_of_rank(call, 0, 2);
  const Tensor diagonals = arange(x.size(1)) - arange(x.size(0)).unsqueeze(1);
  return (diagonals == call.integer("k", 0)).cast(call.dtype("dtype", x.dtype()));
}

constexpr auto rearranging_table = std::to_array<Operator>({
    {"CenterCropPad", center_node},
    {"Col2Im", columns_to_image_node},
    {"DepthToSpace", depth_to_space_node},
    {"EyeLike", eye_node},
    {"Pad", pad_node},
    {"SpaceToDepth", space_to_depth_node},
});

}  // namespace

Operators rearranging_operators() { return rearranging_table; }

}  // namespace mind::onnx
