// Convolution is a product with a view of the input's windows, which no kernel ever writes out. So are its gradients.
#include "mind/layers.h"
#include "tensor/check.h"
#include "tensor/composite.h"
#include "tensor/promotion.h"
#include "tensor/windows.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

struct Geometry {
  int64_t groups;
  std::vector<Slide> slides;

  std::vector<int64_t> attributes() const {
    std::vector<int64_t> all{groups};
    for (const auto& [size, stride, padding, dilation] : slides) {
      all.insert(all.end(), {size, stride, padding, dilation});
    }
    return all;
  }

  static Geometry of(const UOp& composite) {
    const std::vector<int64_t>& all = composite.as<Named>().attributes;
    Geometry geometry{all[0], {}};
    for (size_t i = 1; i < all.size(); i += 4) geometry.slides.push_back({all[i], all[i + 1], all[i + 2], all[i + 3]});
    return geometry;
  }
};

UOps trailing(const UOp& x, int first) { return {x.shape().begin() + first, x.shape().end()}; }

/// [batch, groups, channels of a group * window, positions], and the extents of those positions.
std::pair<UOp, UOps> columns_of(const UOp& x, const Geometry& geometry) {
  const int spatial = x.rank() - 2;
  UOp view = windows(x, geometry.slides, constant(x.dtype(), 0));
  for (int i = 0; i < spatial; ++i) view = move_axis(view, 2 + spatial + i, 2 + i);
  const UOps places = trailing(view, 2 + spatial);
  const UOp depth = floor_div(product_of({view.shape().begin() + 1, view.shape().end() - spatial}), geometry.groups);
  return {reshape(view, {x.shape()[0], index(geometry.groups), depth, product_of(places)}), places};
}

UOp convolve(const UOp& x, const UOp& weight, const Geometry& geometry) {
  auto [columns, shape] = columns_of(x, geometry);
  const UOp &batch = x.shape()[0], &filters = weight.shape()[0];
  const UOp rows = reshape(weight, {index(geometry.groups), floor_div(filters, geometry.groups), columns.shape()[2]});
  const UOp product = contract(broadcast(rows, {batch, rows.shape()[0], rows.shape()[1], rows.shape()[2]}), columns);
  shape.insert(shape.begin(), {batch, filters});
  return convolution_kind(reshape(product, shape), {x, weight}, geometry.attributes());
}

/// The spread-out gradient, convolved with the filters mirrored and with their channels swapped.
UOp input_gradient(const UOp& x, const UOp& weight, UOp gradient, Geometry geometry) {
  const UOp groups = index(geometry.groups), filters = floor_div(weight.shape()[0], groups);
  UOps shape = weight.shape();
  shape[0] = x.shape()[1], shape[1] = filters;
  UOp mirrored = reshape(move_axis(reshape_axis(weight, 0, {groups, filters}), 2, 1), shape);
  for (int axis = 2; axis < x.rank(); ++axis) {
    Slide& slide = geometry.slides[axis - 2];
    gradient = dilate(gradient, axis, slide.stride);
    const UOp after = x.shape()[axis] + slide.padding - gradient.shape()[axis];
    gradient = pad(gradient, axis, index(slide.span() - 1 - slide.padding), after, constant(x.dtype(), 0));
    mirrored = flip(mirrored, axis);
    slide.stride = 1, slide.padding = 0;
  }
  return convolve(gradient, mirrored, geometry);
}

/// One product, whose K runs over the batch and the positions.
UOp weight_gradient(const UOp& x, const UOp& weight, const UOp& gradient, const Geometry& geometry) {
  const UOp columns = columns_of(x, geometry).first;
  const UOp &batch = columns.shape()[0], &groups = columns.shape()[1], &places = columns.shape()[3];
  const UOp filters = floor_div(weight.shape()[0], groups);
  const UOp by_filter = move_axis(reshape(gradient, {batch, groups, filters, places}), 0, 2);
  const UOp by_place = permute(columns, {1, 0, 3, 2});
  return reshape(contract(reshape(by_filter, {groups, filters, batch * places}),
                          reshape(by_place, {groups, batch * places, columns.shape()[2]})),
                 weight.shape());
}

UOp convolution_adjoint(const UOp& y, const UOp& gradient, size_t input) {
  return input == 0 ? input_gradient(y[1], y[2], gradient, Geometry::of(y))
                    : weight_gradient(y[1], y[2], gradient, Geometry::of(y));
}

Geometry checked_geometry(const char* operation, const UOp& x, const UOp& weight, const ConvOptions& options) {
  const size_t spatial = weight.rank() - 2;
  const auto strides = per_axis(operation, "stride", options.stride, spatial, 1);
  const auto paddings = per_axis(operation, "padding", options.padding, spatial, 0);
  const auto dilations = per_axis(operation, "dilation", options.dilation, spatial, 1);
  Geometry geometry{options.groups, {}};
  for (size_t i = 0; i < spatial; ++i) {
    const int64_t size = Access::dim(weight.shape()[i + 2]).value();
    if (size < 1) fail<ShapeError>("{}: the filters {} are empty", operation, shape_text(weight));
    geometry.slides.push_back({size, strides[i], paddings[i], dilations[i]});
  }
  const int64_t filters = Access::dim(weight.shape()[0]).value();
  if (options.groups < 1 || filters % options.groups != 0) {
    fail<ShapeError>("{}: the {} filters don't make {} equal groups", operation, filters, options.groups);
  }
  if (product_of({weight.shape()[1], index(options.groups)}) != x.shape()[1]) {
    fail<ShapeError>("{}: the channels of the input {} differ from those of the filters {} times groups = {}",
                     operation, shape_text(x), shape_text(weight), options.groups);
  }
  check_windows(operation, x, geometry.slides);
  return geometry;
}

}  // namespace

constexpr CompositeKind detail::convolution_kind{"convolution", convolution_adjoint};

Tensor conv2d(const Tensor& nchw, const Tensor& weight, const ConvOptions& options) {
  const UOp given = graph_of(nchw), filters = graph_of(weight);
  if (given.rank() < 3 || given.rank() > 4 || filters.rank() != 4) {
    fail<ShapeError>(
        "conv2d: needs [batch, channels, height, width] and [filters, channels, height, width], not {} and {}",
        shape_text(given), shape_text(filters));
  }
  require_same_dtype("conv2d", given, filters);
  if (given.dtype() == bool_) throw DTypeError("conv2d: is not defined for bools; convert with cast()");
  const bool one_image = given.rank() == 3;
  const UOp x = one_image ? reshape_axis(given, 0, {index(1), given.shape()[0]}) : given;
  const DType wide = widened(x.dtype());
  const UOp y =
      cast(convolve(cast(x, wide), cast(filters, wide), checked_geometry("conv2d", x, filters, options)), x.dtype());
  return result("conv2d", one_image ? reshape_axis(y, 0, {}) : y);
}

}  // namespace mind
