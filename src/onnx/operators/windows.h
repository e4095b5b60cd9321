// How the windows of a convolution or a pool slide over the spatial axes.
#pragma once

#include <utility>

#include "onnx/operator.h"

namespace mind::onnx {

/// Each list has an entry for each spatial axis.
struct Windows {
  /// With the attributes `strides`, `dilations` and `pads`.
  Windows(const Call& call, std::vector<int64_t> sizes);
  /// And with `auto_pad`, for an input whose last axes are the spatial ones.
  Windows(const Call& call, std::vector<int64_t> sizes, const Shape& input);

  int count() const { return static_cast<int>(kernel.size()); }
  int64_t span(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  /// How many windows fit along an axis of this extent.
  Dim positions(int axis, const Dim& extent) const {
    return (extent + before[axis] + after[axis] - span(axis)) / strides[axis] + 1;
  }

  Tensor padded(const Tensor& x, Scalar fill) const;
  /// [..., spatial...] to [..., positions..., elements of a window].
  Tensor view(const Tensor& x, Scalar fill) const;

  std::vector<int64_t> kernel, strides, dilations, before, after;
};

/// An attribute of `count` sizes, none below `least`. If it is absent they are all that.
std::vector<int64_t> sizes_attribute(const Call& call, std::string_view name, size_t count, int64_t least);
/// Of the axes after the batch and the channels.
std::vector<int64_t> spatial_extents(const Tensor& x);
/// The attribute `auto_pad`.
std::string padding_rule(const Call& call);

}  // namespace mind::onnx
