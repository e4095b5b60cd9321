// Resizing, one axis at a time. Points are worked out in f32, as ONNX Runtime does, so that both pick the same
// neighbours.
#include <algorithm>
#include <array>
#include <cmath>

#include "mind/elementwise.h"
#include "mind/indexing.h"
#include "mind/movement.h"
#include "mind/reductions.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"
#include "onnx/operators/taps.h"

namespace mind::onnx {
namespace {

/// What becomes of one axis.
struct Resizing {
  int axis;
  Dim from, to;
  /// If the node gives one. It need not be to / from.
  std::optional<float> scale = {};
  /// The part to crop, as fractions of the axis.
  Tensor start = {}, end = {};

  float ratio() const { return scale ? *scale : static_cast<float>(to.value()) / static_cast<float>(from.value()); }
  /// Whether the axis becomes exactly so many times as long.
  bool is_times(int64_t factor) const { return to == from * factor && (!scale || *scale == factor); }
};

/// `rounding` is added before it is rounded down.
Resizing scaled_by(const Call& call, int axis, float scale, float rounding = 0) {
  if (!(scale > 0 && scale < 0x1p24)) call.refuse("it cannot scale by {}", scale);
  const Dim from = call[0].size(axis);
  if (scale == std::floor(scale)) return {axis, from, from * static_cast<int64_t>(scale), scale};
  const float to = std::min(static_cast<float>(from.value()) * scale, 0x1p62F);
  return {axis, from, static_cast<int64_t>(to + rounding), scale};
}

/// An input that is not needed may be given as an empty tensor.
bool is_given(const Call& call, int input) { return call.has(input) && call[input].size(0) != 0; }

std::vector<Resizing> resizings_of(const Call& call) {
  const Tensor x = call[0];
  const std::vector<int64_t> axes = call.integers("axes", axes_between(0, x.rank()));
  const int input = call.opset() < 11 || call.node().type == "Upsample" ? 1 : 2;
  const std::vector<Dim> sizes = is_given(call, 3) ? call.read_dims(3) : std::vector<Dim>();
  const auto scales = is_given(call, input) ? call.read_reals(input)
                                            : call.attribute<std::vector<double>>("scales", std::vector<double>());
  if (std::max(sizes.size(), scales.size()) != axes.size() || (!sizes.empty() && !scales.empty())) {
    call.refuse("it needs either a size or a scale for each of {} axes", axes.size());
  }
  std::vector<Resizing> all;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = call.checked_axis(axes[i], x.rank());
    if (std::ranges::count(all, axis, &Resizing::axis) > 0) call.refuse("it names axis {} twice", axis);
    all.push_back(sizes.empty() ? scaled_by(call, axis, static_cast<float>(scales[i]))
                                : Resizing{axis, x.size(axis), sizes[i]});
  }
  const std::string policy = one_of(call, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || sizes.empty()) return all;
  const auto [least, most] = std::ranges::minmax(all, {}, &Resizing::ratio);
  for (Resizing& each : all) each = scaled_by(call, each.axis, (policy == "not_larger" ? least : most).ratio(), 0.5);
  return all;
}

class Resizer {
 public:
  explicit Resizer(const Call& call)
      : call_(call),
        is_old_(call.opset() < 11 || call.node().type == "Upsample"),
        mode_(one_of(call, "mode", {"nearest", "linear", "cubic"})),
        mapping_(is_old_ ? "asymmetric"
                         : one_of(call, "coordinate_transformation_mode",
                                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(one_of(call, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})) {}

  Tensor result() const {
    const Tensor x = call_[0];
    const bool smooths = mode_ != "nearest", crops = mapping_ == "tf_crop_and_resize";
    Tensor y = smooths ? as_wide_float(x) : x, outside = tensor(false);
    std::vector<Resizing> all = resizings_of(call_);
    // The last axis first, as gathers along it cost the most, and upscaling then has the fewest.
    for (int64_t i = std::ssize(all) - 1; i >= 0; --i) {
      Resizing& each = all[i];
      if (!crops && each.is_times(1)) continue;
      if (crops) each.start = call_[1][i], each.end = call_[1].reshape({2, -1})[1][i];
      const Tensor points = points_of(each, x.dtype() == f64 && smooths ? f64 : f32);
      y = smooths ? smoothed(y, each, points) : picked(y, each, points);
      outside |= along((points < 0) | (points > each.from - 1), each.axis, x.rank());
    }
    y = (smooths && !is_real(x) ? round(y) : y).cast(x.dtype());
    return crops ? where(outside, tensor(call_.real("extrapolation_value", 0)).cast(x.dtype()), y) : y;
  }

 private:
  /// Where each element of the result lies in the source.
  Tensor points_of(const Resizing& resizing, DType dtype) const {
    const Tensor from = zeros({}, dtype) + resizing.from, to = zeros({}, dtype) + resizing.to;
    const Tensor places = arange(resizing.to, dtype), steps = maximum(to - 1, 1);
    const Tensor scale = resizing.scale ? full({}, *resizing.scale, dtype) : to / from;
    if (mapping_ == "asymmetric") return places / scale;
    if (mapping_ == "tf_half_pixel_for_nn") return (places + 0.5) / scale;
    if (mapping_ == "align_corners") return places * (from - 1) / steps;
    if (mapping_ == "tf_crop_and_resize") {
      const Tensor start = resizing.start.cast(dtype), length = resizing.end.cast(dtype) - start;
      return start * (from - 1) + where(to > 1, places, 0.5) * length * (from - 1) / steps;
    }
    const Tensor centres = (places + 0.5) / scale - 0.5;
    if (mapping_ == "half_pixel_symmetric") return centres + from / 2 * (1 - to / (scale * from));
    return mapping_ == "half_pixel" ? centres : where(to > 1, centres, 0);
  }

  Tensor picked(const Tensor& x, const Resizing& resizing, const Tensor& points) const {
    const std::string rounding = !is_old_ ? rounding_ : resizing.ratio() < 1 ? "ceil" : "floor";
    const bool is_centred = mapping_ == "half_pixel" && rounding.starts_with("round");
    if ((is_centred || (mapping_ == "asymmetric" && rounding == "floor")) && resizing.from.max() > 0) {
      // A view, which fuses with what reads it.
      const int64_t factor = resizing.to.max() / resizing.from.max();
      if (resizing.is_times(factor)) return repeat_interleave(x, factor, resizing.axis);
    }
    const Tensor nearest = rounding == "floor"                ? floor(points)
                           : rounding == "ceil"               ? ceil(points)
                           : rounding == "round_prefer_floor" ? ceil(points - 0.5)
                                                              : floor(points + 0.5);
    return take(x, clamp(nearest.cast(i64), 0, resizing.from - 1), resizing.axis);
  }

  Tensor smoothed(const Tensor& x, const Resizing& resizing, const Tensor& points) const {
    const bool widens = call_.flag("antialias") && resizing.to != 0 && resizing.ratio() > 0 && resizing.ratio() < 1;
    const bool excludes = call_.flag("exclude_outside");
    const double scale = widens ? resizing.ratio() : 1;
    Taps taps = mode_ == "linear" ? Taps::linear(points, scale)
                                  : Taps::cubic(points, call_.real("cubic_coeff_a", -0.75), scale);
    taps = excludes ? taps.zeroed_outside(resizing.from) : taps.clamped(resizing.from);
    Tensor weights = widens || excludes ? taps.weights / sum(taps.weights, 1, true) : taps.weights;
    for (int axis = resizing.axis + 1; axis < x.rank(); ++axis) weights = weights.unsqueeze(-1);
    return sum(take(x, taps.positions, resizing.axis) * weights, resizing.axis + 1);
  }

  const Call& call_;
  bool is_old_;
  std::string mode_, mapping_, rounding_;
};

Tensor resize_node(const Call& call) { return Resizer(call).result(); }

constexpr auto resizing_table = std::to_array<Operator>({{"Resize", resize_node}, {"Upsample", resize_node}});

}  // namespace

Operators resizing_operators() { return resizing_table; }

}  // namespace mind::onnx
