#include "mind/init.h"

#include <cmath>
#include <numbers>

#include "mind/elementwise.h"
#include "mind/model.h"
#include "mind/random.h"
#include "nn/check.h"

#include "support/options.h"

namespace mind::nn::init {
namespace {

using support::require_below;

/// What values for this tensor are computed in.
DType working_type(const char* operation, const Tensor& tensor) {
  if (!is_floating(tensor.dtype())) fail<DTypeError>("{}: needs floats, not {}", operation, printed(tensor.dtype()));
  return tensor.dtype() == f64 ? f64 : f32;
}

Tensor fill(const char* operation, const Tensor& tensor, const Tensor& values) {
  detail::replace_values(operation, {{tensor, values, tensor.dtype(), tensor.device()}});
  return tensor;
}

struct Fans {
  double in, out;
};

/// At least 1, since an empty weight has nothing to scale.
Fans fans_of(const char* operation, const Tensor& weight) {
  if (weight.rank() < 2)
    fail<ShapeError>("{}: a weight has at least 2 axes, not {}", operation, printed(weight.shape()));
  const auto per = [&](int axis) { return weight.numel() == 0 ? 1 : weight.numel() / weight.size(axis).value(); };
  return {static_cast<double>(per(0)), static_cast<double>(per(1))};
}

double xavier_deviation(const char* operation, const Tensor& weight, double gain) {
  require_below(operation, "gain", gain);
  const Fans fans = fans_of(operation, weight);
  return gain * std::sqrt(2 / (fans.in + fans.out));
}

double kaiming_deviation(const char* operation, const Tensor& weight, const KaimingOptions& options) {
  const Fans fans = fans_of(operation, weight);
  return std::sqrt(2 / (1 + options.a * options.a) / (options.mode == FanMode::fan_in ? fans.in : fans.out));
}

Tensor uniform_with_deviation(const Tensor& tensor, double deviation) {
  return uniform(tensor, -std::numbers::sqrt3 * deviation, std::numbers::sqrt3 * deviation);
}

/// Winitzki's approximation, and two of Newton's steps.
Tensor inverse_erf(const Tensor& y) {
  constexpr double a = 0.147;
  const Tensor logarithm = log(1 - y * y), middle = 2 / (std::numbers::pi * a) + logarithm / 2;
  Tensor x = where(y < 0, -1, 1) * sqrt(sqrt(middle * middle - logarithm / a) - middle);
  for (int step = 0; step < 2; ++step) x -= (erf(x) - y) * exp(x * x) / (2 * std::numbers::inv_sqrtpi);
  return x;
}

}  // namespace

Tensor constant(const Tensor& tensor, double value) {
  return fill("constant", tensor, full(tensor.shape(), value, working_type("constant", tensor)));
}

Tensor uniform(const Tensor& tensor, double low, double high) {
  require_below("uniform", "high - low", high - low);
  return fill("uniform", tensor, rand(tensor.shape(), working_type("uniform", tensor)) * (high - low) + low);
}

Tensor normal(const Tensor& tensor, double mean, double deviation) {
  require_below("normal", "the deviation", deviation);
  return fill("normal", tensor, randn(tensor.shape(), working_type("normal", tensor)) * deviation + mean);
}

Tensor trunc_normal(const Tensor& tensor, const TruncNormalOptions& options) {
  const auto [mean, deviation, a, b] = options;
  const DType dtype = working_type("trunc_normal", tensor);
  if (!(deviation > 0 && a <= b)) {
    fail<Error>("trunc_normal: needs std > 0 and a <= b, not std {}, a {} and b {}", deviation, a, b);
  }
  const DType wide = zeros({}).device().widest_float();
  // The ends are tensors too, so that their bits don't depend on the host's erf.
  const double scale = deviation * std::numbers::sqrt2, inside = 1 - (wide == f64 ? 0x1p-53 : 0x1p-24);
  const Tensor low = erf(full({}, (a - mean) / scale, wide)), high = erf(full({}, (b - mean) / scale, wide));
  const Tensor y = minimum(maximum(low + (high - low) * rand(tensor.shape(), wide), -inside), inside);
  return fill("trunc_normal", tensor, minimum(maximum(inverse_erf(y) * scale + mean, a), b).cast(dtype));
}

Tensor xavier_uniform(const Tensor& weight, double gain) {
  return uniform_with_deviation(weight, xavier_deviation("xavier_uniform", weight, gain));
}

Tensor xavier_normal(const Tensor& weight, double gain) {
  return normal(weight, 0, xavier_deviation("xavier_normal", weight, gain));
}

Tensor kaiming_uniform(const Tensor& weight, const KaimingOptions& options) {
  return uniform_with_deviation(weight, kaiming_deviation("kaiming_uniform", weight, options));
}

Tensor kaiming_normal(const Tensor& weight, const KaimingOptions& options) {
  return normal(weight, 0, kaiming_deviation("kaiming_normal", weight, options));
}

}  // namespace mind::nn::init
