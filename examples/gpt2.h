// GPT-2, with the names that transformers gives its weights.
#pragma once

#include <mind/nn.h>

#include "files.h"
#include "language_model.h"

struct Gpt2Config {
  int64_t vocabulary, context, width, layers, heads;
  int64_t hidden = 4 * width;
  double eps = 1e-5;

  static Gpt2Config read(const Config& config);
  /// As config.json.
  std::string json() const;
};

class Gpt2 : public LanguageModel {
 public:
  /// Initialised for training.
  explicit Gpt2(const Gpt2Config& settings);

  Sizes sizes() const override { return {config.layers, config.heads, config.width / config.heads, config.context}; }
  void visit(mind::nn::Visitor& visitor) const override;
  mind::nn::StateDict adapt(mind::nn::StateDict weights) const override;
  void quantize(int bits) override;
  mind::Tensor features(const mind::Tensor& tokens, const std::vector<Past>& past) const override;
  mind::Tensor logits(const mind::Tensor& features) const override { return lm_head(features); }

 private:
  struct Attention {
    int64_t head_width;
    Projection c_attn, c_proj;
    MIND_MEMBERS(c_attn, c_proj);
    mind::Tensor operator()(const mind::Tensor& x, const Past& past) const;
  };
  struct Mlp {
    Projection c_fc, c_proj;
    MIND_MEMBERS(c_fc, c_proj);
  };
  struct Block {
    mind::nn::LayerNorm ln_1, ln_2;
    Attention attn;
    Mlp mlp;
    MIND_MEMBERS(ln_1, attn, ln_2, mlp);
  };

  Gpt2Config config;
  mind::nn::Embedding wte, wpe;
  std::vector<Block> h;
  mind::nn::LayerNorm ln_f;
  Projection lm_head;
};
