// Convolution is a product with a view of the input's windows, which no kernel ever writes out. So are its gradients.
#include "mind/convolution.h"

#include <algorithm>

#include "tensor/composite.h"
#include "tensor/layers/weights.h"
#include "tensor/layers/windows.h"
#include "tensor/layers/winograd.h"
#include "tensor/promotion.h"
#include "tensor/trace.h"
#include "uop/loops.h"
#include "uop/simplify.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

struct Geometry {
  int64_t groups;
  /// The product's Precision.
  DType factors;
  std::vector<Slide> slides;

  std::vector<int64_t> attributes() const { return window_attributes(groups, static_cast<int64_t>(factors), slides); }

  /// For the gradients of the Composite.
  static Geometry of(const UOp& composite) {
    const std::vector<int64_t>& all = composite.as<Named>().attributes;
    Geometry geometry{all[0], gradient_factors(static_cast<DType>(all[1])), {}};
    for (size_t i = 2; i < all.size(); i += 5) {
      geometry.slides.push_back({all[i], all[i + 1], all[i + 2], all[i + 3], all[i + 4]});
    }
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
  const UOp product =
      contract(broadcast(rows, {batch, rows.shape()[0], rows.shape()[1], rows.shape()[2]}), columns, geometry.factors);
  shape.insert(shape.begin(), {batch, filters});
  return convolution_kind(reshape(product, shape), {x, weight}, geometry.attributes());
}

/// Along one axis of a transposed convolution, results that are `period` apart use the same taps. Of each period, the
/// `count` from `first` on have `taps` each, and are made as separate channels.
struct Phases {
  /// Where the stride doesn't divide the size, the first phases have one tap more. Those with none are left out.
  static std::vector<Phases> of(const Slide& slide) {
    const int64_t period = slide.dilation > 1 ? 1 : slide.stride;
    const int64_t taps = slide.size / period, longer = slide.size % period;
    std::vector<Phases> kinds{{period, 0, longer, taps + 1}, {period, longer, period - longer, taps}};
    std::erase_if(kinds, [](const Phases& kind) { return kind.count == 0 || kind.taps == 0; });
    return kinds;
  }

  /// Moves the phases of `axis` into the first axis, and mirrors the taps of each.
  UOp as_filters(const UOp& weight, int axis) const {
    UOps shape = weight.shape();
    shape[0] = shape[0] * count, shape[axis] = index(taps);
    const UOp periods = cut_into_blocks(weight, axis, period, constant(weight.dtype(), 0));
    const UOp own = slice(slice(periods, axis, index(0), index(taps)), axis + 1, index(first), index(count));
    return flip(reshape(move_axis(own, axis + 1, 1), shape), axis);
  }

  /// Moves them from the channels back into `axis`, with zeros for the other phases.
  UOp interleaved(const UOp& y, int axis) const {
    UOps shape = y.shape();
    shape[1] = floor_div(shape[1], count), shape[axis] = shape[axis] * period;
    const UOp apart = move_axis(reshape_axis(y, 1, {shape[1], index(count)}), 2, axis + 1);
    return reshape(pad(apart, axis + 1, index(first), index(period - first - count), constant(y.dtype(), 0)), shape);
  }

  int64_t period, first, count, taps;
};

/// What these phases, one kind for each axis, give to an input of this `shape`. `filters` have their channels swapped.
/// With a dilation there are no phases, and the stride is made up by zeros between the elements of `y`.
UOp convolve_phases(UOp y, UOp filters, const Geometry& geometry, const std::vector<Phases>& kinds, const UOps& shape) {
  Geometry dense{geometry.groups, geometry.factors, {}};
  for (int axis = 2; axis < y.rank(); ++axis) {
    const Slide& slide = geometry.slides[axis - 2];
    const Phases& phases = kinds[axis - 2];
    dense.slides.push_back({phases.taps, 1, 0, slide.dilation});
    filters = phases.as_filters(filters, axis);
    y = dilate(y, axis, slide.stride / phases.period);
    const UOp before = index(dense.slides.back().span() - 1 - slide.padding / phases.period);
    const UOp after = ceil_div(shape[axis] + slide.padding, phases.period) - y.shape()[axis];
    y = pad(y, axis, before, after, constant(y.dtype(), 0));
  }
  UOp x = convolve(y, filters, dense);
  for (int axis = y.rank() - 1; axis >= 2; --axis) {
    const Phases& phases = kinds[axis - 2];
    x = slice(phases.interleaved(x, axis), axis, index(geometry.slides[axis - 2].padding % phases.period), shape[axis]);
  }
  return x;
}

/// The gradient for an input of this `shape`: `y` convolved with the filters mirrored and with their channels swapped.
UOp convolve_transposed(const UOp& y, const UOp& weight, const Geometry& geometry, const UOps& shape) {
  const UOp groups = index(geometry.groups), filters = floor_div(weight.shape()[0], groups);
  UOps extents = weight.shape();
  extents[0] = shape[1], extents[1] = filters;
  const UOp swapped = reshape(move_axis(reshape_axis(weight, 0, {groups, filters}), 2, 1), extents);
  std::vector<std::vector<Phases>> combinations{{}};
  for (const Slide& slide : geometry.slides) {
    for (const std::vector<Phases>& start : std::exchange(combinations, {})) {
      for (const Phases& phases : Phases::of(slide)) combinations.emplace_back(start).push_back(phases);
    }
  }
  UOp x;
  for (const std::vector<Phases>& kinds : combinations) {
    const UOp part = convolve_phases(y, swapped, geometry, kinds, shape);
    x = x ? x + part : part;
  }
  return transposed_convolution_kind(x, {y, weight}, geometry.attributes());
}

/// One product, whose K runs over the batch and the positions.
UOp weight_gradient(const UOp& x, const UOp& weight, const UOp& gradient, const Geometry& geometry) {
  const UOp columns = columns_of(x, geometry).first;
  const UOp &batch = columns.shape()[0], &groups = columns.shape()[1], &places = columns.shape()[3];
  const UOp filters = floor_div(weight.shape()[0], groups);
  const UOp by_filter = move_axis(reshape(gradient, {batch, groups, filters, places}), 0, 2);
  const UOp by_place = permute(columns, {1, 0, 3, 2});
  return reshape(contract(reshape(by_filter, {groups, filters, batch * places}),
                          reshape(by_place, {groups, batch * places, columns.shape()[2]}), geometry.factors),
                 weight.shape());
}

UOp convolution_adjoint(const UOp& y, const UOp& gradient, size_t input) {
  return input == 0 ? convolve_transposed(gradient, y[2], Geometry::of(y), y[1].shape())
                    : weight_gradient(y[1], y[2], gradient, Geometry::of(y));
}

UOp transposed_convolution_adjoint(const UOp& y, const UOp& gradient, size_t input) {
  return input == 0 ? convolve(gradient, y[2], Geometry::of(y))
                    : weight_gradient(gradient, y[2], y[1], Geometry::of(y));
}

/// The checked operands of a call. `x` has a batch, and it and `weight` are in f32 or wider.
struct Operands {
  Operands(const char* name, int spatial, const Tensor& input, const Tensor& filters)
      : operation(name), given(autocast(graph_of(input))), weight(autocast(graph_of(filters))) {
    if ((given.rank() != spatial + 1 && given.rank() != spatial + 2) || weight.rank() != spatial + 2) {
      fail<ShapeError>("{}: needs an input of {} or {} axes and filters of {}, not {} and {}", operation, spatial + 1,
                       spatial + 2, spatial + 2, shape_text(given), shape_text(weight));
    }
    require_same_dtype(operation, given, weight);
    if (given.dtype() == bool_) fail<DTypeError>("{}: is not defined for bools; convert with cast()", operation);
    const UOp batch = given.rank() == weight.rank() ? given : reshape_axis(given, 0, {index(1), given.shape()[0]});
    x = cast(batch, widened(given.dtype()));
    weight = cast(weight, x.dtype());
  }

  template <class Options>
  Geometry geometry(const Options& options) const {
    const size_t spatial = weight.rank() - 2;
    const auto strides = per_axis(operation, "stride", options.stride, spatial, 1);
    const auto paddings = per_axis(operation, "padding", options.padding, spatial, 0);
    const auto dilations = per_axis(operation, "dilation", options.dilation, spatial, 1);
    Geometry checked{options.groups, given.dtype(), {}};
    for (size_t i = 0; i < spatial; ++i) {
      const int64_t size = Access::dim(weight.shape()[i + 2]).value();
      if (size < 1) fail<ShapeError>("{}: the filters {} are empty", operation, shape_text(weight));
      checked.slides.push_back({size, strides[i], paddings[i], dilations[i]});
    }
    if (options.groups < 1 || Access::dim(weight.shape()[0]).value() % options.groups != 0) {
      fail<ShapeError>("{}: the filters {} don't make {} equal groups", operation, shape_text(weight), options.groups);
    }
    check_size(operation, {weight.shape()[1], index(options.groups)});
    return checked;
  }

  Tensor finish(UOp y, const Tensor& bias) const {
    if (const UOp shift = optional_weight(operation, "the bias", bias, {y.shape()[1]}, given)) {
      require_same_dtype(operation, given, autocast(shift));
      y = y + spread_from(cast(autocast(shift), y.dtype()), 1, y.shape());
    }
    return result(operation, cast(given.rank() == y.rank() ? y : reshape_axis(y, 0, {}), given.dtype()));
  }

  const char* operation;
  UOp given, weight, x;
};

/// Not with TF32, as a matrix unit gains more.
bool suits_winograd(const UOp& given, const Geometry& geometry) {
  const auto is_plain = [](const Slide& slide) { return slide.size == 3 && slide.stride == 1 && slide.dilation == 1; };
  if (geometry.factors != f32 || geometry.groups != 1 || geometry.slides.size() != 2) return false;
  const Target* target = accelerator_of(device_of(given));
  if (target != nullptr && current_context().narrowed(*target).allows_tf32) return false;
  return std::ranges::all_of(geometry.slides, is_plain);
}

Tensor convolution(const Operands& operands, const ConvOptions& options) {
  const auto& [operation, given, weight, x] = operands;
  const Geometry geometry = operands.geometry(options);
  if (product_of({weight.shape()[1], index(options.groups)}) != x.shape()[1]) {
    fail<ShapeError>("{}: the channels of the input {} differ from those of the filters {} times groups = {}",
                     operation, shape_text(given), shape_text(weight), options.groups);
  }
  check_windows(operation, x.shape(), geometry.slides);
  const UOp y =
      options.winograd && suits_winograd(given, geometry)
          ? convolution_kind(winograd_convolution(x, weight, geometry.slides), {x, weight}, geometry.attributes())
          : convolve(x, weight, geometry);
  return operands.finish(y, options.bias);
}

/// How long an axis was, if `slide` made `positions` of it.
UOp extent_before(const char* operation, const UOp& positions, const Slide& slide) {
  check_size(operation, {positions, index(slide.stride)});
  check_size(operation, {index(slide.size), index(slide.dilation)});
  return simplify((positions - 1) * slide.stride + (slide.span() - 2 * slide.padding - slide.overhang));
}

Tensor transposed_convolution(const Operands& operands, const ConvTransposeOptions& options) {
  const auto& [operation, given, weight, x] = operands;
  Geometry geometry = operands.geometry(options);
  if (weight.shape()[0] != x.shape()[1]) {
    fail<ShapeError>("{}: the channels of the input {} differ from the first extent of the filters {}", operation,
                     shape_text(given), shape_text(weight));
  }
  const auto extra = per_axis(operation, "output_padding", options.output_padding, geometry.slides.size(), 0);
  UOps shape{x.shape()[0], product_of({weight.shape()[1], index(options.groups)})};
  for (size_t i = 0; i < extra.size(); ++i) {
    Slide& slide = geometry.slides[i];
    if (extra[i] >= std::max(slide.stride, slide.dilation)) {
      fail<ShapeError>("{}: output_padding {} must be less than the stride or the dilation", operation, extra[i]);
    }
    slide.overhang = -extra[i];
    shape.push_back(extent_before(operation, x.shape()[i + 2], slide));
    if (x.shape()[i + 2].bounds().min < 1 || shape.back().bounds().min < 1) {
      fail<ShapeError>("{}: the input {} with filters {} and padding {} leaves no result", operation, shape_text(given),
                       shape_text(weight), slide.padding);
    }
  }
  UOps terms = weight.shape();
  terms.insert(terms.end(), shape.begin() + 2, shape.end());
  terms.push_back(shape[0]);
  check_size(operation, terms);
  return operands.finish(convolve_transposed(x, weight, geometry, shape), options.bias);
}

}  // namespace

constexpr CompositeKind detail::convolution_kind{"convolution", convolution_adjoint};
constexpr CompositeKind detail::transposed_convolution_kind{"transposed_convolution", transposed_convolution_adjoint};

Tensor conv1d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return convolution({"conv1d", 1, x, weight}, options);
}
Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return convolution({"conv2d", 2, x, weight}, options);
}
Tensor conv3d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return convolution({"conv3d", 3, x, weight}, options);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options) {
  return transposed_convolution({"conv_transpose1d", 1, x, weight}, options);
}
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options) {
  return transposed_convolution({"conv_transpose2d", 2, x, weight}, options);
}
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options) {
  return transposed_convolution({"conv_transpose3d", 3, x, weight}, options);
}

}  // namespace mind
