// The Llama family, with the names that transformers gives its weights.
#pragma once

#include <mind/nn.h>

#include "files.h"
#include "language_model.h"

struct LlamaConfig {
  int64_t vocabulary, context, width, layers, heads, key_heads, head_width, hidden;
  double eps;
  bool tied, attention_bias, mlp_bias;
  /// How far each pair of a head's features turns from one position to the next.
  std::vector<float> frequencies;

  static LlamaConfig read(const Config& config);
};

class Llama : public LanguageModel {
 public:
  explicit Llama(LlamaConfig settings);

  Sizes sizes() const override { return {config.layers, config.key_heads, config.head_width, config.context}; }
  void visit(mind::nn::Visitor& visitor) const override;
  mind::nn::StateDict adapt(mind::nn::StateDict weights) const override;
  void quantize(int bits) override;
  mind::Tensor features(const mind::Tensor& tokens, const std::vector<Past>& past) const override;
  mind::Tensor logits(const mind::Tensor& features) const override { return lm_head(features); }

 private:
  struct Attention {
    Projection q_proj, k_proj, v_proj, o_proj;
    MIND_MEMBERS(q_proj, k_proj, v_proj, o_proj);
  };
  struct Mlp {
    Projection gate_proj, up_proj, down_proj;
    MIND_MEMBERS(gate_proj, up_proj, down_proj);
    mind::Tensor operator()(const mind::Tensor& x) const;
  };
  struct Layer {
    mind::nn::RMSNorm input_layernorm, post_attention_layernorm;
    Attention self_attn;
    Mlp mlp;
    MIND_MEMBERS(input_layernorm, self_attn, post_attention_layernorm, mlp);
  };

  mind::Tensor attend(const Attention& layer, const mind::Tensor& x, const Past& past) const;

  LlamaConfig config;
  mind::Tensor frequencies;
  mind::nn::Embedding embed_tokens;
  std::vector<Layer> layers;
  mind::nn::RMSNorm norm;
  Projection lm_head;
};
