// Modules: models with PyTorch's parameter names, shapes and initialisation. They train, except in an Evaluation.
#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <optional>
#include <vector>

#include "mind/model.h"
#include "mind/tensor.h"

namespace mind::nn {

struct LinearOptions {
  bool bias = true;
};
struct Linear {
  Linear(int64_t in_features, int64_t out_features, const LinearOptions& options = {});
  [[nodiscard]] Tensor operator()(const Tensor& x) const;

  Tensor weight, bias;
  MIND_MEMBERS(weight, bias);
};

struct ConvOptions {
  Axes stride = 1, padding = 0, dilation = 1;
  int groups = 1;
  bool bias = true;
};
template <int Rank>
struct Conv {
  Conv(int64_t in_channels, int64_t out_channels, const Axes& kernel, const ConvOptions& settings = {});
  [[nodiscard]] Tensor operator()(const Tensor& x) const;

  ConvOptions options;
  Tensor weight, bias;
  MIND_MEMBERS(weight, bias);
};
using Conv1d = Conv<1>;
using Conv2d = Conv<2>;
using Conv3d = Conv<3>;

struct ConvTransposeOptions {
  Axes stride = 1, padding = 0, output_padding = 0, dilation = 1;
  int groups = 1;
  bool bias = true;
};
template <int Rank>
struct ConvTranspose {
  ConvTranspose(int64_t in_channels, int64_t out_channels, const Axes& kernel,
                const ConvTransposeOptions& settings = {});
  [[nodiscard]] Tensor operator()(const Tensor& x) const;

  ConvTransposeOptions options;
  Tensor weight, bias;
  MIND_MEMBERS(weight, bias);
};
using ConvTranspose1d = ConvTranspose<1>;
using ConvTranspose2d = ConvTranspose<2>;
using ConvTranspose3d = ConvTranspose<3>;

struct EmbeddingOptions {
  /// This row starts as zeros, and gets no gradient.
  std::optional<int64_t> padding_idx = {};
};
struct Embedding {
  Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& settings = {});
  [[nodiscard]] Tensor operator()(const Tensor& indices) const;

  EmbeddingOptions options;
  Tensor weight;
  MIND_MEMBERS(weight);
};

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true, bias = true;
};
struct LayerNorm {
  explicit LayerNorm(const Shape& shape, const LayerNormOptions& settings = {});
  template <std::integral I>
  explicit LayerNorm(I width, const LayerNormOptions& settings = {}) : LayerNorm(Shape{width}, settings) {}
  [[nodiscard]] Tensor operator()(const Tensor& x) const;

  Shape normalized_shape;
  LayerNormOptions options;
  Tensor weight, bias;
  MIND_MEMBERS(weight, bias);
};

struct RMSNormOptions {
  /// If absent, as for rms_norm.
  std::optional<double> eps = {};
  bool elementwise_affine = true;
};
struct RMSNorm {
  explicit RMSNorm(const Shape& shape, const RMSNormOptions& settings = {});
  template <std::integral I>
  explicit RMSNorm(I width, const RMSNormOptions& settings = {}) : RMSNorm(Shape{width}, settings) {}
  [[nodiscard]] Tensor operator()(const Tensor& x) const;

  Shape normalized_shape;
  RMSNormOptions options;
  Tensor weight;
  MIND_MEMBERS(weight);
};

// The next three take [batch, channels, ...], with any number of spatial axes.
struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
};
struct GroupNorm {
  GroupNorm(int groups, int64_t channels, const GroupNormOptions& settings = {});
  [[nodiscard]] Tensor operator()(const Tensor& x) const;

  int num_groups;
  GroupNormOptions options;
  Tensor weight, bias;
  MIND_MEMBERS(weight, bias);
};

struct InstanceNormOptions {
  double eps = 1e-5;
  bool affine = false;
};
struct InstanceNorm {
  explicit InstanceNorm(int64_t channels, const InstanceNormOptions& settings = {});
  [[nodiscard]] Tensor operator()(const Tensor& x) const;

  InstanceNormOptions options;
  Tensor weight, bias;
  MIND_MEMBERS(weight, bias);
};

struct BatchNormOptions {
  double eps = 1e-5, momentum = 0.1;
  bool affine = true, track_running_stats = true;
};
struct BatchNorm {
  explicit BatchNorm(int64_t channels, const BatchNormOptions& settings = {});
  /// Assigns the buffers when it trains.
  Tensor operator()(const Tensor& x) const;

  BatchNormOptions options;
  Tensor weight, bias, running_mean, running_var, num_batches_tracked;
  MIND_MEMBERS(weight, bias, running_mean, running_var, num_batches_tracked);
};

struct Dropout {
  explicit Dropout(double probability = 0.5);
  [[nodiscard]] Tensor operator()(const Tensor& x) const;
  void visit(Visitor&) const {}

  double p;
};

struct MultiheadAttentionOptions {
  double dropout = 0;
  bool bias = true;
  /// The widths of keys and values, where they are not that of queries.
  std::optional<int64_t> kdim = {}, vdim = {};
  bool batch_first = false;
};
/// As in PyTorch's module, and unlike in `attention`, true forbids a key. A float mask is added to the scores.
struct AttentionMasks {
  /// [batch, keys]
  Tensor key_padding_mask = {};
  /// [queries, keys] or [batch * heads, queries, keys]
  Tensor attn_mask = {};
  /// Needs no mask. The last query sees the last key.
  bool is_causal = false;
};
struct MultiheadAttention {
  MultiheadAttention(int64_t embed_dim, int64_t heads, const MultiheadAttentionOptions& settings = {});
  /// Each is [length, batch, width], [batch, length, width] if `batch_first`, or [length, width].
  [[nodiscard]] Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                  const AttentionMasks& masks = {}) const;

  int64_t num_heads;
  MultiheadAttentionOptions options;
  /// The separate three take the place of the first if keys or values have another width.
  Tensor in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight, in_proj_bias;
  Linear out_proj;
  MIND_MEMBERS(in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight, in_proj_bias, out_proj);
};

/// Applies its layers in turn. Each has a number, whether or not it has parameters: `0.weight`, `2.weight`.
class Sequential {
 public:
  /// A model, or any other function of one tensor.
  class Layer {
   public:
    Layer(Tensor (*function)(const Tensor&)) : call_(function) {}
    template <std::invocable<const Tensor&> Module>
    Layer(Module module) : call_(std::move(module)) {
      if constexpr (requires { &Module::visit; }) {
        visit_ = [](const Layer& layer, Visitor& visitor) { visitor("", *layer.call_.template target<Module>()); };
      }
    }
    void visit(Visitor& visitor) const {
      if (visit_ != nullptr) visit_(*this, visitor);
    }

   private:
    friend class Sequential;
    std::function<Tensor(const Tensor&)> call_;
    void (*visit_)(const Layer&, Visitor&) = nullptr;
  };

  Sequential(std::initializer_list<Layer> layers = {}) : layers_(layers) {}
  [[nodiscard]] Tensor operator()(const Tensor& x) const;
  void visit(Visitor& visitor) const { visitor("", layers_); }

  void append(Layer layer) { layers_.push_back(std::move(layer)); }
  size_t size() const { return layers_.size(); }
  /// Throws unless that layer is a `Module`. A negative position counts from the end.
  template <class Module>
  const Module& at(int position) const {
    const Module* module = layer(position).call_.template target<Module>();
    if (module == nullptr) throw_other_type(position);
    return *module;
  }

 private:
  const Layer& layer(int position) const;
  [[noreturn]] static void throw_other_type(int position);

  std::vector<Layer> layers_;
};

}  // namespace mind::nn
