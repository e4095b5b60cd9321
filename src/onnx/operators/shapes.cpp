// Operators that make tensors, or only move their elements.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "mind/creation.h"
#include "mind/elementwise.h"
#include "mind/movement.h"
#include "onnx/operators/common.h"
#include "onnx/operators/slicing.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

Outputs constant_node(const Call& call) {
  if (call.has_attribute("value_int")) return {Value(constant_of(std::vector{call.integer("value_int")}, {}))};
  if (call.has_attribute("value_ints")) {
    const std::vector<int64_t> values = call.integers("value_ints");
    return {Value(constant_of(values, {std::ssize(values)}))};
  }
  if (call.has_attribute("value_float")) {
    return {Value(constant_of(std::vector{static_cast<float>(call.real("value_float"))}, {}))};
  }
  if (call.has_attribute("value_floats")) {
    const auto values = call.attribute<std::vector<double>>("value_floats");
    return {Value(constant_of(std::vector<float>(values.begin(), values.end()), {std::ssize(values)}))};
  }
  return {call.attribute<Value>(call.has_attribute("sparse_value") ? "sparse_value" : "value")};
}

Tensor constant_of_shape(const Call& call) {
  return call.attribute<Value>("value", zeros({})).tensor().reshape({}).expand(call.read_dims(0));
}

Tensor range_node(const Call& call) {
  const DType dtype = call[0].dtype();
  if (dtype < f8e4m3) return arange(call.read_dims(0).at(0), call.read_dims(1).at(0), call.read_integer(2), dtype);
  const double start = call.read_reals(0).at(0), step = call.read_reals(2).at(0);
  const double count = std::ceil((call.read_reals(1).at(0) - start) / step);
  if (!(count < 0x1p48)) call.refuse("its range has no end");
  return arange(static_cast<int64_t>(std::max(count, 0.0)), dtype) * step + start;
}

Outputs shape_node(const Call& call) {
  const Shape shape = call[0].shape();
  const auto rank = std::ssize(shape);
  const auto bound = [&](int64_t given) { return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank); };
  const int64_t start = bound(call.integer("start", 0)), end = std::max(start, bound(call.integer("end", rank)));
  return {Value(Known{{shape.begin() + start, shape.begin() + end}})};
}

Outputs size_node(const Call& call) {
  const Tensor x = call[0];
  return {Value(Known{{elements_between(x.shape(), 0, x.rank())}, true})};
}

Tensor reshape_node(const Call& call) {
  const Tensor x = call[0];
  std::vector<Dim> shape = call.read_dims(1);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && !call.flag("allowzero")) shape[axis] = x.size(axis);
  }
  return x.reshape(shape);
}

Tensor flatten_node(const Call& call) {
  const Tensor x = call[0];
  const int axis = call.integer("axis", 1) == x.rank() ? x.rank() : call.axis(x.rank(), 1);
  return x.reshape({elements_between(x.shape(), 0, axis), elements_between(x.shape(), axis, x.rank())});
}

Tensor squeeze_node(const Call& call) {
  const Tensor x = call[0];
  std::vector<int64_t> axes = call.integers_or_input("axes", 1);
  if (axes.empty()) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.size(axis).min() <= 1 && x.size(axis).value() == 1) axes.push_back(axis);
    }
  }
  for (const int64_t axis : axes) {
    if (x.size(call.checked_axis(axis, x.rank())) != 1) support::fail<ShapeError>("axis {} is not of extent 1", axis);
  }
  return x.squeeze(axes);
}

Tensor unsqueeze_node(const Call& call) {
  Tensor x = call[0];
  std::vector<int64_t> axes = call.integers_or_input("axes", 1);
  for (int64_t& axis : axes) axis = call.checked_axis(axis, x.rank() + static_cast<int>(axes.size()));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) x = x.unsqueeze(static_cast<int>(axis));
  return x;
}

Tensor transpose_node(const Call& call) {
  const Tensor x = call[0];
  std::vector<int64_t> reversed(x.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return x.permute(call.integers("perm", reversed));
}

/// The two shapes broadcast, each to the other.
Tensor expand_node(const Call& call) { return broadcast_tensors({call[0], zeros(call.read_dims(1))})[0]; }

Tensor slice_node(const Call& call) {
  Tensor x = call[0];
  for (const auto& [axis, is_reversed, start, stop, step] : cuts_of(call, x.shape())) {
    x = (is_reversed ? x.flip(axis) : x).slice(axis, start, stop, step);
  }
  return x;
}

Outputs split_node(const Call& call) {
  const Tensor x = call[0];
  const int axis = call.axis(x.rank(), 0), count = call.output_count();
  const std::vector<int64_t> listed = call.integers("split");
  std::vector<Dim> sizes = call.has(1) ? call.read_dims(1) : std::vector<Dim>(listed.begin(), listed.end());
  if (sizes.empty() && count > 0) {
    sizes.assign(count, (x.size(axis) + count - 1) / count);
    sizes.back() = x.size(axis) - sizes[0] * (count - 1);
  }
  const std::vector<Tensor> parts = x.split(sizes, axis);
  return {parts.begin(), parts.end()};
}

Tensor triangle_node(const Call& call) {
  const Tensor x = call[0], diagonal = call.has(1) ? call[1].reshape({}) : zeros({}, i64);
  const Tensor offsets = arange(x.size(-1)) - arange(x.size(-2)).unsqueeze(1);
  return where(call.flag("upper", true) ? offsets >= diagonal : offsets <= diagonal, x, zeros({}, x.dtype()));
}

constexpr auto shape_table = std::to_array<Operator>({
    {"Concat", [](const Call& call) { return concat(call.tensors(), call.axis(call[0].rank())); }},
    {"Constant", constant_node},
    {"ConstantOfShape", constant_of_shape},
    {"Expand", expand_node},
    {"Flatten", flatten_node},
    {"Identity", [](const Call& call) { return Outputs{call.value(0)}; }},
    {"Range", range_node},
    {"Reshape", reshape_node},
    {"Shape", shape_node},
    {"Size", size_node},
    {"Slice", slice_node},
    {"Split", split_node},
    {"Squeeze", squeeze_node},
    {"Tile", [](const Call& call) { return call[0].repeat(call.read_dims(1)); }},
    {"Transpose", transpose_node},
    {"Trilu", triangle_node},
    {"Unsqueeze", unsqueeze_node},
});

}  // namespace

Operators shape_operators() { return shape_table; }

}  // namespace mind::onnx
