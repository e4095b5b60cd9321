// Resizes one axis at a time, as a weighted sum of a few gathers. Positions are worked out in floats, step by step as
// PyTorch does, so that both pick the same neighbours.
#include "mind/interpolation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "tensor/composite.h"
#include "tensor/layers/weights.h"
#include "tensor/layers/windows.h"
#include "tensor/promotion.h"
#include "uop/loops.h"
#include "uop/simplify.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

constexpr const char* operation = "interpolate";
/// The free parameter of Keys's cubic kernel.
constexpr double cubic_slope = -0.75;
/// A symbolic extent can be scaled by multiples of one over this, whose products a double holds exactly.
constexpr int64_t finest_fraction = 1024;

/// What becomes of one axis.
struct Resizing {
  int axis;
  UOp from, to;
  std::optional<double> factor;
  device::Device* device;

  UOp places(DType dtype) const { return positions({to}, 0, dtype); }
  /// How far the source moves for each element of the result.
  UOp step(DType dtype) const {
    return factor ? number(1 / *factor, dtype, *device) : cast(from, dtype) / cast(to, dtype);
  }

  /// Whether the two extents alone tell that step.
  bool follows_extents() const {
    const auto longest = [](const UOp& extent) { return static_cast<double>(extent.bounds().max); };
    return !factor || ((from.is(Op::Const) || factor == std::floor(*factor)) && longest(from) * *factor == longest(to));
  }

  /// Where each element of the result lies in the source.
  UOp sources(DType dtype, bool align_corners) const {
    if (!align_corners) return step(dtype) * (places(dtype) + 0.5) - 0.5;
    return cast(from - 1, dtype) / cast(maximum(to - 1, 1), dtype) * places(dtype);
  }

  UOp inside(const UOp& indices) const { return maximum(minimum(indices, cast(from - 1, i64)), 0); }
  UOp take(const UOp& x, const UOp& indices) const { return gather_along(x, axis, inside(indices)); }
};

/// A view, whose gradient needs no scatter.
UOp repeated(const UOp& x, int axis, int64_t times) {
  const UOp column = reshape_axis(x, axis, {x.shape()[axis], index(1)});
  UOps wide = column.shape(), joined = x.shape();
  wide[axis + 1] = index(times);
  joined[axis] = joined[axis] * times;
  return reshape(broadcast(column, wide), joined);
}

UOp picked(const UOp& x, const Resizing& resizing, bool exact) {
  for (const int times : {1, 2}) {
    // For images, PyTorch takes a factor such as 2.1 as 2 if that gives the same size.
    const bool even = !resizing.factor || resizing.factor == times || (!exact && x.rank() == 4);
    if (even && resizing.to == product_of({resizing.from, index(times)})) return repeated(x, resizing.axis, times);
  }
  const UOp places = resizing.places(f32);
  return resizing.take(x, cast((exact ? places + 0.5 : places) * resizing.step(f32), i64));
}

/// For the four neighbours of a point that lies `t` past the second.
UOps cubic_weights(const UOp& t) {
  const auto inner = [](const UOp& d) { return ((cubic_slope + 2) * d - (cubic_slope + 3)) * d * d + 1; };
  const auto outer = [](const UOp& d) {
    return ((cubic_slope * d - 5 * cubic_slope) * d + 8 * cubic_slope) * d - 4 * cubic_slope;
  };
  return {outer(t + 1), inner(t), inner(1 - t), outer(1 - t + 1)};
}

UOp smoothed(const UOp& x, const Resizing& resizing, bool cubic, bool align_corners) {
  if (!cubic && resizing.from == resizing.to) return x;
  UOp source = resizing.sources(x.dtype(), align_corners);
  if (!cubic) source = maximum(source, 0);
  const UOp before = minimum(cast(unary(Op::Floor, source), i64), cast(resizing.from - 1, i64));
  const UOp t = minimum(source - cast(before, x.dtype()), 1);
  UOp total;
  for (int offset = cubic ? -1 : 0; const UOp& weight : cubic ? cubic_weights(t) : UOps{1 - t, t}) {
    const UOp neighbours = resizing.take(x, before + offset++);
    const UOp term = neighbours * spread_from(weight, resizing.axis, neighbours.shape());
    total = total ? total + term : term;
  }
  return total;
}

UOp scaled_extent(const UOp& extent, double factor) {
  const double greatest = std::floor(static_cast<double>(extent.bounds().max) * factor);
  if (!(factor > 0) || greatest > static_cast<double>(most_elements)) {
    fail<ShapeError>("interpolate: cannot scale an extent of {} by {}", to_string(extent), factor);
  }
  if (extent.is(Op::Const)) return index(static_cast<int64_t>(greatest));
  const double parts = factor * finest_fraction;
  if (parts != std::floor(parts) || greatest * finest_fraction > static_cast<double>(most_elements)) {
    fail<TraceError>("interpolate: a symbolic extent can be scaled only by a multiple of 1/{}, not {}; give the size",
                     finest_fraction, factor);
  }
  const int64_t common = std::gcd(static_cast<int64_t>(parts), finest_fraction);
  return simplify(floor_div(extent * (static_cast<int64_t>(parts) / common), finest_fraction / common));
}

std::vector<Resizing> checked_resizings(const UOp& x, const InterpolateOptions& options) {
  if (x.rank() < 3) fail<ShapeError>("interpolate: needs [batch, channels, spatial...], not {}", shape_text(x));
  if (options.size.empty() == options.scale_factor.empty())
    throw Error("interpolate: give either size or scale_factor");
  const int count = static_cast<int>(options.size.size() + options.scale_factor.size());
  if (count != 1 && count != x.rank() - 2) {
    fail<ShapeError>("interpolate: {} has {} spatial axes, not {}", shape_text(x), x.rank() - 2, count);
  }
  const UOps sizes = checked_shape(operation, options.size);
  std::vector<Resizing> resizings;
  UOps shape = x.shape();
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    const int entry = count == 1 ? 0 : axis - 2;
    const auto factor = sizes.empty() ? std::optional(options.scale_factor[entry]) : std::nullopt;
    const Resizing resizing{axis, shape[axis], factor ? scaled_extent(shape[axis], *factor) : sizes[entry], factor,
                            &device_of(x)};
    shape[axis] = resizing.to;
    if (resizing.from.bounds().min < 1 || resizing.to.bounds().min < 1) {
      fail<ShapeError>("interpolate: axis {} of {} would go from {} to {}, and neither may be 0", axis, shape_text(x),
                       to_string(resizing.from), to_string(resizing.to));
    }
    check_size(operation, shape);
    resizings.push_back(resizing);
  }
  return resizings;
}

}  // namespace

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  using enum Interpolation;
  const UOp given = graph_of(x);
  const std::vector<Resizing> resizings = checked_resizings(given, options);
  const Interpolation mode = options.mode;
  if (mode < nearest || mode > area) fail<Error>("interpolate: {} is no mode", static_cast<int>(mode));
  const bool smooths = mode == linear || mode == bicubic;
  if (options.align_corners && !smooths) throw Error("interpolate: align_corners is only for linear and bicubic");
  if (smooths || mode == area) require_float(operation, given);

  UOp y = cast(given, widened(given.dtype()));
  UOps sizes;
  for (const Resizing& resizing : resizings) {
    if (mode == area) {
      sizes.insert(sizes.begin(), resizing.to);
    } else {
      y = smooths ? smoothed(y, resizing, mode == bicubic, options.align_corners)
                  : picked(y, resizing, mode == nearest_exact);
    }
  }
  if (mode == area) return result(operation, cast(adaptive_average(operation, y, sizes), given.dtype()));
  if (options.align_corners || std::ranges::all_of(resizings, &Resizing::follows_extents)) {
    y = named("resize", y, {cast(given, y.dtype())}, {static_cast<int64_t>(mode), options.align_corners ? 1 : 0});
  }
  return result(operation, cast(y, given.dtype()));
}

}  // namespace mind
