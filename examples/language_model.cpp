#include "language_model.h"

#include <mind/mind.h>

#include "files.h"
#include "gpt2.h"
#include "llama.h"

using namespace mind;

namespace {

std::unique_ptr<LanguageModel> build(const Config& config) {
  config["quantization_config"].require("null");
  const Config type = config["model_type"];
  if (type.text() == "gpt2") return std::make_unique<Gpt2>(Gpt2Config::read(config));
  if (type.text() == "llama") return std::make_unique<Llama>(LlamaConfig::read(config));
  type.refuse("but only gpt2 and llama are supported");
}

}  // namespace

Projection::Projection(int64_t inputs, int64_t outputs, const Options& options)
    : transposed(options.transposed),
      weight(param(randn(transposed ? Shape{inputs, outputs} : Shape{outputs, inputs}) * options.deviation)),
      bias(options.bias ? param(zeros({outputs})) : Tensor()) {}

Tensor Projection::operator()(const Tensor& x) const {
  return quantized ? linear(x, *quantized, bias) : linear(x, transposed ? weight.transpose(0, 1) : weight, bias);
}

void Projection::quantize(int bits) {
  const NoGrad no_grad;
  quantized = mind::quantize(transposed ? weight.transpose(0, 1) : weight, {.bits = bits});
  realize({quantized->values, quantized->scales});
  weight = {};
}

Tensor Past::attend(const Tensor& q, const Tensor& k, const Tensor& v) const {
  if (!keys.defined()) return attention(q, k, v, {.causal = true});
  keys.assign_slice(2, length, k);
  values.assign_slice(2, length, v);
  return attention(q, keys, values, {.causal = true, .lengths = length + q.size(2)});
}

Tensor split_heads(const Tensor& x, int64_t width) { return x.unflatten(2, {-1, width}).transpose(1, 2); }

Tensor join_heads(const Tensor& x) { return x.transpose(1, 2).flatten(2); }

Tensor LanguageModel::operator()(const Tensor& tokens) const {
  return logits(features(tokens, std::vector<Past>(sizes().layers)));
}

TensorProgram LanguageModel::program() const {
  return {[this](const Tensor& tokens) { return (*this)(tokens); },
          {{"tokens", i64, {"batch", "length"}}},
          {.outputs = {"logits"}, .weights = nn::state_dict(*this)}};
}

std::unique_ptr<LanguageModel> load_language_model(const std::filesystem::path& folder, Precision precision) {
  // Tensors are lazy, so the random weights that a new model has are never computed.
  std::unique_ptr<LanguageModel> model = build(Config(folder / "config.json"));
  nn::to(model, precision.dtype);
  nn::load_state_dict(model, model->adapt(load_safetensors(folder)));
  if (precision.bits != 0) model->quantize(precision.bits);
  return model;
}
