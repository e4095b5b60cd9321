// Norms.
#include "mind/normalization.h"

#include <algorithm>
#include <array>

#include "mind/elementwise.h"
#include "mind/movement.h"
#include "mind/reductions.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

double epsilon_of(const Call& call) { return call.real("epsilon", 1e-5F); }

Tensor variance_of(const Tensor& x, const Axes& axes, bool keepdim) { return var(x, axes, {0, keepdim}); }

Outputs batch_norm_node(const Call& call) {
  const Tensor given = call[0];
  // Without `spatial`, each position has statistics of its own.
  const Tensor x = given.rank() == 1 ? given.unsqueeze(1) : call.flag("spatial", true) ? given : given.flatten(1);
  const auto statistic = [&](int input) { return call[input].flatten(); };
  BatchNormOptions options{.weight = statistic(1), .bias = statistic(2), .eps = epsilon_of(call)};
  options.training = call.opset() >= 14 ? call.flag("training_mode") : call.wants(1);
  if (!options.training) return {batch_norm(x, statistic(3), statistic(4), options).reshape(given.shape())};
  const Tensor y = batch_norm(x, {}, {}, options).reshape(given.shape());
  const Tensor rows = as_wide_float(x).transpose(0, 1).flatten(1);
  const Tensor average = mean(rows, 1), variance = variance_of(rows, 1, false);
  const auto blended = [&](int input, const Tensor& present) {
    const double momentum = call.real("momentum", 0.9F);
    return (statistic(input) * momentum + present * (1 - momentum)).cast(call[input].dtype());
  };
  return {y, blended(3, average), blended(4, variance), average.cast(x.dtype()), variance.cast(x.dtype())};
}

/// The last axes of the input, and what scales and shifts them.
struct Normalized {
  explicit Normalized(const Call& call)
      : x(call[0]), first(call.axis(x.rank(), -1)), weight(call[1]), bias(call.optional(2)) {
    const Shape whole = x.shape();
    shape = std::vector(whole.begin() + first, whole.end());
    fits = weight.shape() == shape && (!bias.defined() || bias.shape() == shape);
  }

  /// For a weight and a bias that broadcast, which the library's norms don't take.
  Tensor affine(const Tensor& y) const { return (bias.defined() ? y * weight + bias : y * weight).expand(x.shape()); }

  Tensor x;
  int first;
  Tensor weight, bias;
  Shape shape;
  bool fits;
};

Outputs layer_norm_node(const Call& call) {
  const Normalized input(call);
  const double eps = epsilon_of(call);
  const Tensor y = input.fits ? layer_norm(input.x, {input.weight, input.bias, eps})
                              : input.affine(layer_norm(input.x, {.eps = eps, .normalized_shape = input.shape}));
  if (call.output_count() == 1) return {y};
  const Tensor x = as_wide_float(input.x);
  const Axes axes = axes_between(input.first, x.rank());
  const DType stash = call.dtype("stash_type", f32);
  return {y, mean(x, axes, true).cast(stash), rsqrt(variance_of(x, axes, true) + eps).cast(stash)};
}

Tensor rms_norm_node(const Call& call) {
  const Normalized input(call);
  const double eps = epsilon_of(call);
  const Tensor y = input.fits ? rms_norm(input.x, {input.weight, eps})
                              : input.affine(rms_norm(input.x, {.eps = eps, .normalized_shape = input.shape}));
  return y.cast(input.weight.dtype());
}

Tensor grouped_norm(const Call& call, int64_t groups) {
  const Tensor x = channels_first(call, 0);
  // Before opset 21, the channels of a group share a weight and a bias.
  const auto by_channel = [&](const Tensor& given) {
    const bool is_shared = given.shape() == Shape{groups} && x.size(1) != groups;
    return is_shared ? repeat_interleave(given, x.size(1) / groups) : given;
  };
  return group_norm(x, static_cast<int>(groups), {by_channel(call[1]), by_channel(call[2]), epsilon_of(call)});
}

Tensor instance_norm_node(const Call& call) {
  return grouped_norm(call, checked_size(call, "number of channels", channels_first(call, 0).size(1).value()));
}

Tensor local_response_node(const Call& call) {
  const Tensor x = as_wide_float(channels_first(call, 0));
  const int64_t size = size_attribute(call, "size");
  const int64_t before = std::min((size - 1) / 2, x.size(1).max()), after = std::min(size / 2, x.size(1).max());
  const Tensor energy = sum(pad_axis(x * x, 1, before, after).unfold(1, before + 1 + after, 1), -1) / size;
  const Tensor base = energy * call.real("alpha", 1e-4F) + call.real("bias", 1);
  return (x / pow(base, call.real("beta", 0.75))).cast(call[0].dtype());
}

Tensor unit_norm_node(const Call& call) {
  const Tensor x = call[0];
  const Tensor length = norm(x, static_cast<double>(size_attribute(call, "p", 2)), call.axis(x.rank(), -1), true);
  return x / where(length == 0, 1, length);
}

Tensor mean_variance_node(const Call& call) {
  const Tensor x = as_wide_float(call[0]);
  const Axes axes = call.integers("axes", {0, 2, 3});
  return ((x - mean(x, axes, true)) / (sqrt(variance_of(x, axes, true)) + 1e-9)).cast(call[0].dtype());
}

constexpr auto normalization_table = std::to_array<Operator>({
    {"BatchNormalization", batch_norm_node},
    {"GroupNormalization", [](const Call& call) { return grouped_norm(call, size_attribute(call, "num_groups")); }},
    {"InstanceNormalization", instance_norm_node},
    {"LayerNormalization", layer_norm_node},
    {"LpNormalization", unit_norm_node},
    {"LRN", local_response_node},
    {"MeanVarianceNormalization", mean_variance_node},
    {"RMSNormalization", rms_norm_node},
});

}  // namespace

Operators normalization_operators() { return normalization_table; }

}  // namespace mind::onnx
