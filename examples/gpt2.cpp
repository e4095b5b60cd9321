#include "gpt2.h"

#include <mind/mind.h>

#include <cmath>
#include <sstream>

using namespace mind;

Gpt2Config Gpt2Config::read(const Config& config) {
  config["activation_function"].require(R"("gelu_new")");
  config["scale_attn_weights"].require("true");
  config["scale_attn_by_inverse_layer_idx"].require("false");
  config["tie_word_embeddings"].require("true");
  const int64_t width = config["n_embd"].size();
  return {.vocabulary = config["vocab_size"].size(),
          .context = config["n_positions"].size(),
          .width = width,
          .layers = config["n_layer"].integer(1, 1024),
          .heads = config["n_head"].size(),
          .hidden = config["n_inner"].size(4 * width),
          .eps = config["layer_norm_epsilon"].number(1e-5)};
}

std::string Gpt2Config::json() const {
  std::ostringstream text;
  text << R"({"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"], "activation_function": "gelu_new",)" << '\n'
       << R"( "attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0, "bos_token_id": null, "eos_token_id": null,)"
       << "\n \"vocab_size\": " << vocabulary << ", \"n_positions\": " << context << ", \"n_embd\": " << width
       << ", \"n_layer\": " << layers << ", \"n_head\": " << heads << ", \"n_inner\": " << hidden
       << ", \"layer_norm_epsilon\": " << eps << "}\n";
  return text.str();
}

Gpt2::Gpt2(const Gpt2Config& settings)
    : config(settings),
      wte(config.vocabulary, config.width),
      wpe(config.context, config.width),
      ln_f(config.width, {.eps = config.eps}),
      lm_head(config.width, config.vocabulary, {.bias = false}) {
  const int64_t width = config.width;
  if (width % config.heads != 0) throw ShapeError("GPT-2's width should be a multiple of its number of heads");
  wte.weight = lm_head.weight;
  wpe.weight = param(randn(wpe.weight.shape()) * 0.02);

  // What is added to the residual stream starts smaller, the more layers add to it.
  const Projection::Options in = {.transposed = true};
  const Projection::Options out = {.transposed = true, .deviation = 0.02 / std::sqrt(2 * config.layers)};
  for (int64_t i = 0; i < config.layers; ++i) {
    h.push_back({.ln_1 = nn::LayerNorm(width, {.eps = config.eps}),
                 .ln_2 = nn::LayerNorm(width, {.eps = config.eps}),
                 .attn = {width / config.heads, {width, 3 * width, in}, {width, width, out}},
                 .mlp = {{width, config.hidden, in}, {config.hidden, width, out}}});
  }
}

void Gpt2::visit(nn::Visitor& visitor) const {
  visitor("wte", wte);
  visitor("wpe", wpe);
  visitor("h", h);
  visitor("ln_f", ln_f);
  visitor("lm_head", lm_head);
}

nn::StateDict Gpt2::adapt(nn::StateDict weights) const {
  const std::string prefix = "transformer.";
  nn::StateDict adapted;
  for (const auto& [name, weight] : weights) {
    const bool causal_mask = name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias");
    if (!causal_mask) adapted[name.substr(name.starts_with(prefix) ? prefix.size() : 0)] = weight;
  }
  return adapted;
}

void Gpt2::quantize(int bits) {
  for (auto& [ln_1, ln_2, attn, mlp] : h) {
    for (Projection* layer : {&attn.c_attn, &attn.c_proj, &mlp.c_fc, &mlp.c_proj}) layer->quantize(bits);
  }
  lm_head.quantize(8);  // Its errors reach the logits undamped.
}

Tensor Gpt2::Attention::operator()(const Tensor& x, const Past& past) const {
  const std::vector<Tensor> qkv = split_heads(c_attn(x), head_width).chunk(3, 1);
  return c_proj(join_heads(past.attend(qkv[0], qkv[1], qkv[2])));
}

Tensor Gpt2::features(const Tensor& tokens, const std::vector<Past>& past) const {
  Tensor x = wte(tokens) + wpe(past[0].length + arange(tokens.size(1)));
  for (size_t i = 0; i < h.size(); ++i) {
    const auto& [ln_1, ln_2, attn, mlp] = h[i];
    x += attn(ln_1(x), past[i]);
    x += mlp.c_proj(gelu_tanh(mlp.c_fc(ln_2(x))));
  }
  return ln_f(x);
}
