// Norms. Each computes in f32 or wider, weight and bias included, and rounds once.
#include "mind/normalization.h"

#include <cmath>
#include <limits>

#include "mind/elementwise.h"
#include "mind/reductions.h"
#include "tensor/composite.h"
#include "tensor/layers/weights.h"
#include "tensor/operations/reduction.h"
#include "tensor/promotion.h"
#include "uop/loops.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

UOp count_over(const UOp& x, const std::vector<int>& axes) {
  UOps extents;
  for (const int axis : axes) extents.push_back(x.shape()[axis]);
  return product_of(extents);
}

UOp centred(const UOp& x, const std::vector<int>& axes) { return x - broadcast(mean_over(x, axes), x.shape()); }
UOp mean_square(const UOp& x, const std::vector<int>& axes) { return mean_over(x * x, axes); }

/// 1 / sqrt(mean(x^2) + eps), for each element.
UOp inverse_rms(const UOp& x, const std::vector<int>& axes, const UOp& eps) {
  return broadcast(1 / unary(Op::Sqrt, mean_square(x, axes) + eps), x.shape());
}

/// To a mean of 0 and a variance of 1.
UOp standardized(const UOp& x, const std::vector<int>& axes, const UOp& eps) {
  const UOp deviations = centred(x, axes);
  return standardize_kind(deviations * inverse_rms(deviations, axes, eps), {x, eps}, {axes.begin(), axes.end()});
}

/// Its two sums are independent, where the automatic gradient's second waits for its first.
UOp standardize_adjoint(const UOp& y, const UOp& gradient, size_t) {
  const std::vector<int64_t>& attributes = y.as<Named>().attributes;
  const std::vector<int> axes(attributes.begin(), attributes.end());
  const UOp along_result = y * broadcast(mean_over(gradient * y, axes), y.shape());
  return (centred(gradient, axes) - along_result) * inverse_rms(centred(y[1], axes), axes, y[2]);
}

std::vector<int> axes_from(int first, int rank) {
  std::vector<int> axes;
  for (int axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

void check_eps(const char* operation, double eps) {
  if (!(eps >= 0)) fail<Error>("{}: eps must not be negative, and is {}", operation, eps);
}

/// A norm's checked input.
struct Input {
  Input(const char* name, const Tensor& tensor, double epsilon)
      : operation(name), given(graph_of(tensor)), x(cast(given, widened(given.dtype()))) {
    require_float(operation, given);
    check_eps(operation, epsilon);
    eps = scalar(epsilon);
  }

  UOp scalar(double value) const { return number(value, x.dtype(), device_of(given)); }

  const UOp& channels() const {
    if (x.rank() < 2) fail<ShapeError>("{}: needs [batch, channels, ...], not {}", operation, shape_text(x));
    return x.shape()[1];
  }

  /// The first of the last axes, whose extents are `shape`; or if that is empty, those of `like`.
  int first_normalized(const Shape& shape, const Tensor& like) const {
    const UOps extents = checked_shape(operation, shape.empty() && like.defined() ? like.shape() : shape);
    if (extents.empty() && x.rank() > 0) return x.rank() - 1;
    const int first = x.rank() - static_cast<int>(extents.size());
    if (first < 0 || extents != UOps(x.shape().begin() + first, x.shape().end())) {
      fail<ShapeError>("{}: the input {} must end in {}, which is {}", operation, shape_text(x), shape_string(extents),
                       shape.empty() ? "the shape of the weight or bias" : "normalized_shape");
    }
    return first;
  }

  /// Null if it is undefined. Else it is shaped as the axes from `first` up to `end`.
  UOp weight(const char* name, const Tensor& tensor, int first, int end) const {
    const UOp found = optional_weight(operation, name, tensor, {x.shape().begin() + first, x.shape().begin() + end}, x);
    return found ? cast(found, x.dtype()) : found;
  }

  Tensor finish(UOp y, const Tensor& scale, const Tensor& shift, int first, int end) const {
    const UOp factor = weight("the weight", scale, first, end), term = weight("the bias", shift, first, end);
    if (factor) y = y * spread_from(factor, first, y.shape());
    if (term) y = y + spread_from(term, first, y.shape());
    return result(operation, cast(named(operation, y, {x, eps, factor, term}, {factor ? 1 : 0, first}), given.dtype()));
  }

  const char* operation;
  UOp given, x, eps;
};

/// `running`, moved towards the batch's own statistic.
Tensor blended(const Input& input, const Tensor& running, const UOp& batch, double momentum) {
  const UOp old = cast(graph_of(running), batch.dtype());
  const UOp next = input.scalar(momentum) * reshape(batch, old.shape()) + input.scalar(1 - momentum) * old;
  return result("batch_norm", cast(next, running.dtype()));
}

Tensor batch_norm_training(const Input& input, const Tensor& running_mean, const Tensor& running_var,
                           const BatchNormOptions& options) {
  const UOp& x = input.x;
  std::vector<int> axes = axes_from(2, x.rank());
  axes.insert(axes.begin(), 0);
  const UOp count = count_over(x, axes);
  if (equals(count, 1)) {
    fail<ShapeError>("batch_norm: training needs more than one value for each channel, not {}", shape_text(x));
  }
  Tensor y = input.finish(standardized(x, axes, input.eps), options.weight, options.bias, 1, 2);
  if (!running_mean.defined() || equals(count, 0)) return y;

  // A symbolic count may still be 1, and must not leave NaN behind.
  const UOp unbiasing = cast(count, x.dtype()) / cast(maximum(count - 1, 1), x.dtype());
  const Tensor next_mean = blended(input, running_mean, mean_over(x, axes), options.momentum);
  const Tensor next_var =
      blended(input, running_var, mean_square(centred(x, axes), axes) * unbiasing, options.momentum);
  running_mean.assign(next_mean);
  running_var.assign(next_var);
  return y;
}

Tensor directions(const Tensor& x, double p, const Axes& axes, double eps) {
  return x / clamp_min(norm(x, p, axes, true), eps);
}

}  // namespace

constexpr CompositeKind detail::standardize_kind{"standardize", standardize_adjoint};

Tensor layer_norm(const Tensor& x, const LayerNormOptions& options) {
  const Input input("layer_norm", x, options.eps);
  const int first =
      input.first_normalized(options.normalized_shape, options.weight.defined() ? options.weight : options.bias);
  const UOp y = standardized(input.x, axes_from(first, x.rank()), input.eps);
  return input.finish(y, options.weight, options.bias, first, x.rank());
}

Tensor rms_norm(const Tensor& x, const RMSNormOptions& options) {
  const double precision =
      x.dtype() == f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const Input input("rms_norm", x, options.eps.value_or(precision));
  const int first = input.first_normalized(options.normalized_shape, options.weight);
  const UOp y = input.x * inverse_rms(input.x, axes_from(first, x.rank()), input.eps);
  return input.finish(y, options.weight, {}, first, x.rank());
}

Tensor group_norm(const Tensor& x, int groups, const GroupNormOptions& options) {
  const Input input("group_norm", x, options.eps);
  const int64_t channels = Access::dim(input.channels()).value();
  if (groups < 1 || channels % groups != 0) {
    fail<ShapeError>("group_norm: the channels of {} don't make {} equal groups", shape_text(input.x), groups);
  }
  const UOp grouped = reshape_axis(input.x, 1, {index(groups), index(channels / groups)});
  const UOp y = standardized(grouped, axes_from(2, grouped.rank()), input.eps);
  return input.finish(reshape(y, input.x.shape()), options.weight, options.bias, 1, 2);
}

Tensor instance_norm(const Tensor& x, const GroupNormOptions& options) {
  const Input input("instance_norm", x, options.eps);
  const std::vector<int> axes = axes_from(2, x.rank());
  if (equals(count_over(input.x, axes), 1)) {
    fail<ShapeError>("instance_norm: needs [batch, channels, ...] with more than one value in a channel, not {}",
                     shape_text(input.x));
  }
  return input.finish(standardized(input.x, axes, input.eps), options.weight, options.bias, 1, 2);
}

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormOptions& options) {
  const Input input("batch_norm", x, options.eps);
  const UOps channels{input.channels()};
  const UOp mean = optional_weight("batch_norm", "running_mean", running_mean, channels, input.x);
  const UOp variance = optional_weight("batch_norm", "running_var", running_var, channels, input.x);
  if ((!mean || !variance) && (mean || variance || !options.training)) {
    throw Error("batch_norm: needs both running_mean and running_var; only training can do with neither");
  }
  if (!std::isfinite(options.momentum)) fail<Error>("batch_norm: the momentum is {}", options.momentum);
  if (options.training) return batch_norm_training(input, running_mean, running_var, options);

  // All that belongs to a channel is folded into a scale and a shift, which a traced function computes only once.
  const DType wide = input.x.dtype();
  const UOp weight = input.weight("the weight", options.weight, 1, 2),
            bias = input.weight("the bias", options.bias, 1, 2);
  const UOp deviation = unary(Op::Sqrt, cast(variance, wide) + input.eps);
  const UOp scale = weight ? weight / deviation : 1 / deviation, scaled_mean = cast(mean, wide) * scale;
  const auto spread = [&](const UOp& by_channel) { return spread_from(by_channel, 1, input.x.shape()); };
  const UOp y = input.x * spread(scale) + spread(bias ? bias - scaled_mean : -scaled_mean);
  const UOp whole = named("running_norm", y, {input.x, input.eps, mean, variance, weight, bias}, {weight ? 1 : 0});
  return result("batch_norm", cast(whole, input.given.dtype()));
}

Tensor normalize(const Tensor& x, const NormalizeOptions& options) {
  const UOp input = graph_of(x);
  require_float("normalize", input);
  checked_axes("normalize", input, options.axis);
  check_eps("normalize", options.eps);
  if (!(options.p > 0)) fail<Error>("normalize: p must be positive, not {}", options.p);
  return directions(x.cast(widened(x.dtype())), options.p, options.axis, options.eps).cast(x.dtype());
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, const CosineSimilarityOptions& options) {
  constexpr const char* operation = "cosine_similarity";
  const UOp left = graph_of(a), right = graph_of(b);
  const DType dtype = promote(operation, left.dtype(), right.dtype());
  if (!is_float(dtype)) require_float(operation, left);
  check_eps(operation, options.eps);
  define(operation, tuple({left, right}));  // checks the devices
  const UOps shape = broadcast_shape(operation, left.shape(), right.shape());
  const auto unit = [&](const UOp& x) {
    const UOp spread = broadcast(cast(x, widened(dtype)), shape);
    return directions(result(operation, spread), 2, checked_axis(operation, spread, options.axis), options.eps);
  };
  const Tensor first = unit(left);
  return sum(first * unit(right), options.axis).cast(dtype);
}

}  // namespace mind
