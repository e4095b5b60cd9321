// Where a function has two sides, the argument of each is chosen too: an overflow on the side that isn't taken would
// reach the gradient as 0 * inf.
#include "mind/activations.h"

#include <numbers>

#include "tensor/check.h"
#include "tensor/operands.h"
#include "tensor/operations/formulas.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

/// With no gradient at either end.
UOp between(const UOp& x, const Term& min, const Term& max) { return where(x <= min, min, where(x >= max, max, x)); }

UOp leaky(const UOp& x, const UOp& slope) { return where(x > 0, x, x * slope); }

UOp exponential_linear(const UOp& x, const Term& height, const Term& width) {
  return where(x > 0, x, height * unary(Op::Expm1, where(x > 0, 0, x) / width));
}

UOp soft_plus(const UOp& x, const Term& beta, const Term& threshold) {
  const UOp scaled = x * beta, linear = scaled > threshold;
  return where(linear, x, unary(Op::Log1p, unary(Op::Exp, where(linear, 0, scaled))) / beta);
}

Tensor clipped(const char* operation, const Tensor& x, Scalar min, Scalar max) {
  const UOp v = not_bool(operation, x);
  const DType wide = widened(v.dtype());
  const auto bound = [&](Scalar value) {
    require_holds(operation, wide, value);
    return number(value, wide, device_of(v));
  };
  const UOp given = cast(v, wide), low = bound(min), high = bound(max);
  return result(operation, cast(named("clamp", between(given, low, high), {given, low, high}), v.dtype()));
}

}  // namespace

constexpr CompositeKind detail::relu_kind{"relu",
                                          [](const UOp& y, const UOp& g, size_t) { return where(y <= 0, 0, g); }};

Tensor relu(const Tensor& x) {
  const UOp v = not_bool("relu", x);
  return result("relu", relu_kind(uop::where(v < 0, 0, v), {v}));
}

Tensor relu6(const Tensor& x) { return clipped("relu6", x, 0, 6); }

Tensor hardtanh(const Tensor& x, Scalar min, Scalar max) {
  if (min.as<double>() > max.as<double>()) {
    fail<Error>("hardtanh: min must not exceed max, but {} > {}", min.as<double>(), max.as<double>());
  }
  return clipped("hardtanh", x, min, max);
}

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  const UOp slope = number_beside(x, negative_slope);
  return real_function("leaky_relu", x, [&](const UOp& v) { return leaky(v, slope); }, slope);
}

Tensor prelu(const Tensor& x, const Tensor& weight) {
  const UOp input = graph_of(x), slopes = graph_of(weight), count = elements_of(slopes);
  require_float("prelu", input);
  require_float("prelu", slopes);
  const UOp channels = input.rank() >= 2 ? input.shape()[1] : index(1);
  if (slopes.rank() > 1 || (count != channels && !equals(count, 1))) {
    fail<ShapeError>("prelu: the weight {} must hold one slope, or one for each channel (axis 1) of {}",
                     shape_text(slopes), shape_text(input));
  }
  UOps column(input.rank(), index(1));
  if (input.rank() >= 2) column[1] = count;
  const UOp slope = broadcast(reshape(cast(slopes, widened(input.dtype())), column), input.shape());
  return real_function("prelu", x, [&](const UOp& v) { return leaky(v, slope); }, slope);
}

Tensor elu(const Tensor& x) { return elu(x, 1); }

Tensor elu(const Tensor& x, double alpha) {
  const UOp height = number_beside(x, alpha);
  return real_function("elu", x, [&](const UOp& v) { return exponential_linear(v, height, 1); }, height);
}

Tensor celu(const Tensor& x, double alpha) {
  if (alpha == 0) throw Error("celu: alpha must not be 0");
  const UOp scale = number_beside(x, alpha);
  return real_function("celu", x, [&](const UOp& v) { return exponential_linear(v, scale, scale); }, scale);
}

Tensor selu(const Tensor& x) {
  return real_function("selu", x,
                       [](const UOp& v) { return 1.0507009873554805 * exponential_linear(v, 1.6732632423543772, 1); });
}

Tensor silu(const Tensor& x) {
  return real_function("silu", x, [](const UOp& v) { return v * logistic(v); });
}

Tensor gelu(const Tensor& x) {
  return real_function("gelu", x,
                       [](const UOp& v) { return v * 0.5 * (1 + unary(Op::Erf, v * (1 / std::numbers::sqrt2))); });
}

Tensor gelu_tanh(const Tensor& x) {
  constexpr double scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return real_function("gelu_tanh", x, [](const UOp& v) {
    return v * 0.5 * (1 + unary(Op::Tanh, scale * (v + 0.044715 * (v * v * v))));
  });
}

Tensor softplus(const Tensor& x, const SoftplusOptions& options) {
  if (options.beta == 0) throw Error("softplus: beta must not be 0");
  return real_function("softplus", x, [&](const UOp& v) {
    const UOp y = soft_plus(v, number_beside(x, options.beta), number_beside(x, options.threshold));
    return options.beta == 1 && options.threshold >= 20 ? named("plain_softplus", y, {v}) : y;
  });
}

Tensor mish(const Tensor& x) {
  // From 20 on, tanh is 1 even in f64.
  return real_function("mish", x, [](const UOp& v) { return v * unary(Op::Tanh, soft_plus(v, 1, 20)); });
}

Tensor softsign(const Tensor& x) {
  return real_function("softsign", x, [](const UOp& v) { return v / (unary(Op::Abs, v) + 1); });
}

Tensor hardsigmoid(const Tensor& x) {
  return real_function("hardsigmoid", x, [](const UOp& v) { return (between(v, -3, 3) + 3) / 6; });
}

Tensor hardswish(const Tensor& x) {
  return real_function("hardswish", x, [](const UOp& v) { return v * ((between(v, -3, 3) + 3) / 6); });
}

Tensor log_sigmoid(const Tensor& x) {
  return real_function("log_sigmoid", x, [](const UOp& v) {
    return where(v < 0, v, 0) - unary(Op::Log1p, unary(Op::Exp, where(v < 0, v, -v)));
  });
}

Tensor glu(const Tensor& x, int axis) {
  const UOp input = graph_of(x);
  const int along = checked_axis("glu", input, axis);
  if (input.rank() == 0 || !equals(simplify(input.shape()[along] % 2), 0)) {
    fail<ShapeError>("glu: axis {} of {} must have an even extent", axis, shape_text(input));
  }
  const UOp half = floor_div(input.shape()[along], 2);
  return real_function(
      "glu", x, [&](const UOp& v) { return slice(v, along, index(0), half) * logistic(slice(v, along, half, half)); });
}

}  // namespace mind
