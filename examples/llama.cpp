#include "llama.h"

#include <mind/mind.h>

#include <algorithm>
#include <cmath>
#include <numbers>

using namespace mind;

namespace {

/// Llama 3 lengthens its context by slowing the pairs that made few turns within the original one.
double slowed(double frequency, const Config& rope) {
  const double turns = frequency * rope["original_max_position_embeddings"].number() / (2 * std::numbers::pi);
  const double few = rope["low_freq_factor"].number(), many = rope["high_freq_factor"].number();
  const double kept = std::clamp((turns - few) / (many - few), 0.0, 1.0);
  return std::lerp(frequency / rope["factor"].number(), frequency, kept);
}

std::vector<float> rope_frequencies(const Config& config, int64_t head_width) {
  // transformers 5 gathers these settings in `rope_parameters`.
  const Config rope = config[config["rope_scaling"] ? "rope_scaling" : "rope_parameters"];
  const Config type = rope[rope["rope_type"] ? "rope_type" : "type"];
  const bool llama3 = type.text("default") == "llama3";
  if (!llama3 && type.text("default") != "default") type.refuse("but only default and llama3 are supported");
  for (const Config& holder : {config, rope}) holder["partial_rotary_factor"].require("1");
  const double base = rope["rope_theta"].number(config["rope_theta"].number(10000));

  std::vector<float> frequencies;
  for (int64_t feature = 0; feature < head_width; feature += 2) {
    const double frequency = std::pow(base, -static_cast<double>(feature) / static_cast<double>(head_width));
    frequencies.push_back(static_cast<float>(llama3 ? slowed(frequency, rope) : frequency));
  }
  return frequencies;
}

}  // namespace

LlamaConfig LlamaConfig::read(const Config& config) {
  config["hidden_act"].require(R"("silu")");
  const int64_t width = config["hidden_size"].size(), heads = config["num_attention_heads"].size();
  const int64_t head_width = config["head_dim"].size(width / heads);
  if (head_width > 1 << 16) config["head_dim"].refuse("but a head may be at most 65536 wide");
  return {.vocabulary = config["vocab_size"].size(),
          .context = config["max_position_embeddings"].size(),
          .width = width,
          .layers = config["num_hidden_layers"].integer(1, 1024),
          .heads = heads,
          .key_heads = config["num_key_value_heads"].size(heads),
          .head_width = head_width,
          .hidden = config["intermediate_size"].size(),
          .eps = config["rms_norm_eps"].number(1e-6),
          .tied = config["tie_word_embeddings"].flag(false),
          .attention_bias = config["attention_bias"].flag(false),
          .mlp_bias = config["mlp_bias"].flag(false),
          .frequencies = rope_frequencies(config, head_width)};
}

Llama::Llama(LlamaConfig settings)
    : config(std::move(settings)),
      frequencies(tensor(config.frequencies, {-1})),
      embed_tokens(config.vocabulary, config.width),
      norm(config.width, {.eps = config.eps}),
      lm_head(config.width, config.vocabulary, {.bias = false}) {
  if (config.tied) lm_head.weight = embed_tokens.weight;
  const int64_t width = config.width, hidden = config.hidden;
  const int64_t queries = config.heads * config.head_width, keys = config.key_heads * config.head_width;
  const Projection::Options attn = {.bias = config.attention_bias}, mlp = {.bias = config.mlp_bias};
  for (int64_t i = 0; i < config.layers; ++i) {
    layers.push_back({
        .input_layernorm = nn::RMSNorm(width, {.eps = config.eps}),
        .post_attention_layernorm = nn::RMSNorm(width, {.eps = config.eps}),
        .self_attn = {{width, queries, attn}, {width, keys, attn}, {width, keys, attn}, {queries, width, attn}},
        .mlp = {{width, hidden, mlp}, {width, hidden, mlp}, {hidden, width, mlp}},
    });
  }
}

void Llama::visit(nn::Visitor& visitor) const {
  visitor("model.embed_tokens", embed_tokens);
  visitor("model.layers", layers);
  visitor("model.norm", norm);
  visitor("lm_head", lm_head);
}

nn::StateDict Llama::adapt(nn::StateDict weights) const {
  std::erase_if(weights, [](const auto& entry) { return entry.first.ends_with("rotary_emb.inv_freq"); });
  return weights;
}

void Llama::quantize(int bits) {
  for (auto& [input_norm, post_norm, attn, mlp] : layers) {
    for (Projection* layer : {&attn.q_proj, &attn.k_proj, &attn.v_proj, &attn.o_proj}) layer->quantize(bits);
    for (Projection* layer : {&mlp.gate_proj, &mlp.up_proj, &mlp.down_proj}) layer->quantize(bits);
  }
  lm_head.quantize(8);  // Its errors reach the logits undamped.
}

Tensor Llama::Mlp::operator()(const Tensor& x) const { return down_proj(silu(gate_proj(x)) * up_proj(x)); }

Tensor Llama::attend(const Attention& layer, const Tensor& x, const Past& past) const {
  const auto heads = [&](const Projection& projection) { return split_heads(projection(x), config.head_width); };
  const Tensor q = rotary(heads(layer.q_proj), past.length, {.frequencies = frequencies});
  const Tensor k = rotary(heads(layer.k_proj), past.length, {.frequencies = frequencies});
  return layer.o_proj(join_heads(past.attend(q, k, heads(layer.v_proj))));
}

Tensor Llama::features(const Tensor& tokens, const std::vector<Past>& past) const {
  Tensor x = embed_tokens(tokens);
  for (size_t i = 0; i < layers.size(); ++i) {
    x += attend(layers[i].self_attn, layers[i].input_layernorm(x), past[i]);
    x += layers[i].mlp(layers[i].post_attention_layernorm(x));
  }
  return norm(x);
}
