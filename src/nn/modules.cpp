#include <array>

#include "mind/elementwise.h"
#include "mind/layers.h"
#include "mind/modes.h"
#include "mind/nn.h"
#include "nn/check.h"
#include "nn/initial.h"

namespace mind::nn {
namespace {

Tensor scale(bool wanted, const Shape& shape) { return wanted ? param(ones(shape)) : Tensor(); }
Tensor shift(bool wanted, const Shape& shape) { return wanted ? param(zeros(shape)) : Tensor(); }

int64_t fan_in(const Shape& weight) {
  Dim product = 1;
  for (int axis = 1; axis < std::ssize(weight); ++axis) product = product * weight[axis];
  return product.value();
}

/// [whole, grouped / groups, kernel...]
Tensor filters(const char* module, int rank, int64_t whole, int64_t grouped, const Axes& kernel, int groups) {
  for (const int64_t channels : {whole, grouped})
    require_multiple(module, "a count of channels", channels, "groups", groups);
  if (kernel.size() != 1 && std::ssize(kernel) != rank) {
    fail<ShapeError>("{}: the kernel needs one extent or {}, not {}", module, rank, printed(kernel));
  }
  std::vector<int64_t> shape{whole, grouped / groups};
  for (int axis = 0; axis < rank; ++axis) {
    require_positive(module, "the kernel", shape.emplace_back(kernel[kernel.size() == 1 ? 0 : axis]));
  }
  return default_parameter(shape, fan_in(shape));
}

}  // namespace

Linear::Linear(int64_t in_features, int64_t out_features, const LinearOptions& options)
    : weight(default_parameter({out_features, in_features}, in_features)),
      bias(options.bias ? default_parameter({out_features}, in_features) : Tensor()) {}

Tensor Linear::operator()(const Tensor& x) const { return linear(x, weight, bias); }

template <int Rank>
Conv<Rank>::Conv(int64_t in_channels, int64_t out_channels, const Axes& kernel, const ConvOptions& settings)
    : options(settings),
      weight(filters("Conv", Rank, out_channels, in_channels, kernel, options.groups)),
      bias(options.bias ? default_parameter({out_channels}, fan_in(weight.shape())) : Tensor()) {}

template <int Rank>
Tensor Conv<Rank>::operator()(const Tensor& x) const {
  constexpr std::array functions{conv1d, conv2d, conv3d};
  return functions[Rank - 1](x, weight,
                             {.stride = options.stride,
                              .padding = options.padding,
                              .dilation = options.dilation,
                              .groups = options.groups,
                              .bias = bias});
}

template <int Rank>
ConvTranspose<Rank>::ConvTranspose(int64_t in_channels, int64_t out_channels, const Axes& kernel,
                                   const ConvTransposeOptions& settings)
    : options(settings),
      weight(filters("ConvTranspose", Rank, in_channels, out_channels, kernel, options.groups)),
      bias(options.bias ? default_parameter({out_channels}, fan_in(weight.shape())) : Tensor()) {}

template <int Rank>
Tensor ConvTranspose<Rank>::operator()(const Tensor& x) const {
  constexpr std::array functions{conv_transpose1d, conv_transpose2d, conv_transpose3d};
  return functions[Rank - 1](x, weight,
                             {.stride = options.stride,
                              .padding = options.padding,
                              .output_padding = options.output_padding,
                              .dilation = options.dilation,
                              .groups = options.groups,
                              .bias = bias});
}

template struct Conv<1>;
template struct Conv<2>;
template struct Conv<3>;
template struct ConvTranspose<1>;
template struct ConvTranspose<2>;
template struct ConvTranspose<3>;

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& settings)
    : options(settings) {
  Tensor rows = randn({num_embeddings, embedding_dim});
  if (const std::optional<int64_t> row = options.padding_idx) {
    if (*row < -num_embeddings || *row >= num_embeddings) {
      fail<IndexError>("Embedding: padding_idx {} is out of range for {} rows", *row, num_embeddings);
    }
    options.padding_idx = *row < 0 ? *row + num_embeddings : *row;
    rows = where(arange(num_embeddings).reshape({num_embeddings, 1}) == *options.padding_idx, 0, rows);
  }
  weight = param(rows);
}

Tensor Embedding::operator()(const Tensor& indices) const {
  return embedding(indices, weight, {.padding_idx = options.padding_idx});
}

LayerNorm::LayerNorm(const Shape& shape, const LayerNormOptions& settings)
    : normalized_shape(shape),
      options(settings),
      weight(scale(options.elementwise_affine, shape)),
      bias(shift(options.elementwise_affine && options.bias, shape)) {}

Tensor LayerNorm::operator()(const Tensor& x) const {
  return layer_norm(x, {.weight = weight, .bias = bias, .eps = options.eps, .normalized_shape = normalized_shape});
}

RMSNorm::RMSNorm(const Shape& shape, const RMSNormOptions& settings)
    : normalized_shape(shape), options(settings), weight(scale(options.elementwise_affine, shape)) {}

Tensor RMSNorm::operator()(const Tensor& x) const {
  return rms_norm(x, {.weight = weight, .eps = options.eps, .normalized_shape = normalized_shape});
}

GroupNorm::GroupNorm(int groups, int64_t channels, const GroupNormOptions& settings)
    : num_groups(groups),
      options(settings),
      weight(scale(options.affine, {channels})),
      bias(shift(options.affine, {channels})) {
  require_multiple("GroupNorm", "the count of channels", channels, "groups", groups);
}

Tensor GroupNorm::operator()(const Tensor& x) const {
  return group_norm(x, num_groups, {.weight = weight, .bias = bias, .eps = options.eps});
}

InstanceNorm::InstanceNorm(int64_t channels, const InstanceNormOptions& settings)
    : options(settings), weight(scale(options.affine, {channels})), bias(shift(options.affine, {channels})) {}

Tensor InstanceNorm::operator()(const Tensor& x) const {
  return instance_norm(x, {.weight = weight, .bias = bias, .eps = options.eps});
}

BatchNorm::BatchNorm(int64_t channels, const BatchNormOptions& settings)
    : options(settings), weight(scale(options.affine, {channels})), bias(shift(options.affine, {channels})) {
  if (!options.track_running_stats) return;
  running_mean = zeros({channels});
  running_var = ones({channels});
  num_batches_tracked = zeros({}, i64);
}

Tensor BatchNorm::operator()(const Tensor& x) const {
  const bool tracks = running_mean.defined();
  Tensor y = batch_norm(x, running_mean, running_var,
                        {.weight = weight,
                         .bias = bias,
                         .training = is_training() || !tracks,
                         .momentum = options.momentum,
                         .eps = options.eps});
  if (is_training() && tracks) num_batches_tracked.assign(num_batches_tracked + 1);
  return y;
}

Dropout::Dropout(double probability) : p(probability) { require_probability("Dropout", "p", p); }

Tensor Dropout::operator()(const Tensor& x) const { return is_training() && p > 0 ? dropout(x, p) : x.clone(); }

Tensor Sequential::operator()(const Tensor& x) const {
  Tensor y = x.clone();
  for (const Layer& each : layers_) y = each.call_(y);
  return y;
}

const Sequential::Layer& Sequential::layer(int position) const {
  const int64_t count = std::ssize(layers_);
  if (position < -count || position >= count)
    fail<IndexError>("Sequential: there is no layer {} of {}", position, count);
  return layers_[position < 0 ? position + count : position];
}

void Sequential::throw_other_type(int position) { fail<Error>("Sequential: layer {} is of another type", position); }

}  // namespace mind::nn
