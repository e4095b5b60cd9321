// What GPT-2 and Llama share.
#pragma once

#include <mind/model.h>
#include <mind/program.h>
#include <mind/quantize.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

/// A linear layer that can be quantised.
struct Projection {
  struct Options {
    bool bias = true;
    bool transposed = false;  ///< GPT-2 stores a weight as [inputs, outputs].
    double deviation = 0.02;
  };
  Projection(int64_t inputs, int64_t outputs, const Options& options);

  mind::Tensor operator()(const mind::Tensor& x) const;
  /// Lets go of the weight.
  void quantize(int bits);

  bool transposed;
  mind::Tensor weight, bias;
  std::optional<mind::Quantized> quantized;
  MIND_MEMBERS(weight, bias);
};

/// One layer's view of the tokens that came before. By default there are none, and nothing is kept.
struct Past {
  /// An i64 scalar: how many there are. Being a tensor, it changes without a new trace.
  mind::Tensor length = mind::tensor(0);
  /// The cache, [1, heads, capacity, width].
  mind::Tensor keys = {}, values = {};

  /// Causal attention to the past and to these keys and values, which are stored after it.
  mind::Tensor attend(const mind::Tensor& q, const mind::Tensor& k, const mind::Tensor& v) const;
};

/// [batch, length, heads * width] to [batch, heads, length, width], and back.
mind::Tensor split_heads(const mind::Tensor& x, int64_t width);
mind::Tensor join_heads(const mind::Tensor& x);

class LanguageModel {
 public:
  struct Sizes {
    int64_t layers, key_heads, head_width, context;
  };

  virtual ~LanguageModel() = default;
  virtual Sizes sizes() const = 0;
  virtual void visit(mind::nn::Visitor& visitor) const = 0;
  /// Renames or drops what published files hold, so that it fits `visit`.
  virtual mind::nn::StateDict adapt(mind::nn::StateDict weights) const = 0;
  virtual void quantize(int bits) = 0;

  /// From tokens [batch, length] to [batch, length, width], given each layer's past.
  virtual mind::Tensor features(const mind::Tensor& tokens, const std::vector<Past>& past) const = 0;
  virtual mind::Tensor logits(const mind::Tensor& features) const = 0;

  /// The logits at each position, with no cache.
  mind::Tensor operator()(const mind::Tensor& tokens) const;
  /// The same, for any batch and length. It refers to this model.
  mind::TensorProgram program() const;
};

struct Precision {
  mind::DType dtype = mind::f32;
  /// 8 or 4 quantises the projections, and 0 doesn't.
  int bits = 0;
};

/// From config.json and the safetensors files in a folder.
std::unique_ptr<LanguageModel> load_language_model(const std::filesystem::path& folder, Precision precision = {});
