#include "models.h"

#include <cmath>
#include <memory>

#include "generator.h"
#include "gpt2.h"
#include "llama.h"
#include "resnet.h"

namespace mind::bench {
namespace {

/// Random weights keep the size of what passes through them, so that every layer shows in the result.
void give_weights(const nn::ModelView& model, const std::filesystem::path& folder) {
  nn::StateDict weights = folder.empty() ? nn::StateDict() : load_safetensors(folder);
  if (folder.empty()) {
    for (const auto& list : {nn::named_parameters(model), nn::named_buffers(model)}) {
      for (const auto& [name, old] : list) {
        Tensor& weight = weights[name] = old;
        if (old.rank() > 1) weight = randn_like(old) / std::sqrt(old[0].numel());
        if (old.rank() == 1) weight = old + (rand_like(old) - 0.5) * 0.2;
      }
    }
  }
  nn::load_state_dict(model, weights);
  for (const auto& [name, tensor] : model.tensors()) tensor.realize();
}

/// With heads of 64 features, and the embedding as its last layer.
std::shared_ptr<Llama> tied_llama(int64_t vocabulary, int64_t width, int64_t layers, int64_t key_heads, int64_t hidden,
                                  double rotary_base) {
  std::vector<float> frequencies;
  for (int pair = 0; pair < 32; ++pair) frequencies.push_back(static_cast<float>(std::pow(rotary_base, -pair / 32.0)));
  return std::make_shared<Llama>(LlamaConfig{.vocabulary = vocabulary,
                                             .context = 8192,
                                             .width = width,
                                             .layers = layers,
                                             .heads = width / 64,
                                             .key_heads = key_heads,
                                             .head_width = 64,
                                             .hidden = hidden,
                                             .eps = 1e-5,
                                             .tied = true,
                                             .attention_bias = false,
                                             .mlp_bias = false,
                                             .frequencies = frequencies});
}

Gpt2Config gpt2_config(int64_t layers, int64_t tokens) {
  const Gpt2Config config = {.vocabulary = 50257, .context = 1024, .width = 768, .layers = layers, .heads = 12};
  if (tokens > config.context) throw Error("GPT-2 sees at most 1024 tokens");
  return config;
}

/// A tied weight is there once.
nn::StateDict with_parameters(const nn::ModelView& model, const Tensor& operand) {
  nn::StateDict inputs = {{"0", operand}};
  for (const auto& [name, weight] : nn::named_parameters(model)) inputs[name] = weight;
  return inputs;
}

Workload decoding(const std::shared_ptr<LanguageModel>& model, int64_t tokens, DType dtype,
                  const std::filesystem::path& weights) {
  nn::to(*model, dtype);
  give_weights(*model, weights);
  const auto generator = std::make_shared<Generator>(*model, tokens, SampleOptions{.temperature = 0});
  const Tensor embedding = nn::parameters(*model).front();
  const Tensor text = randint(embedding.size(0).value(), {tokens}).realize();
  const auto decode = [model, generator, ids = text.to_vector<int64_t>()] {
    generator->restart();
    for (const int64_t id : ids) generator->feed({id});
    return Tensors{generator->logits()};
  };
  generator->feed({0});
  return {.inputs = with_parameters(*model, text),
          .call = decode,
          .results = decode,
          .bytes = bytes_of(nn::parameters(*model)) * static_cast<double>(tokens),
          .tokens = static_cast<double>(tokens),
          .tolerance = dtype == f32 ? 1e-4 : 0.1};
}

}  // namespace

Workload sgd_step(int64_t batch, int64_t inputs, int64_t hidden, int64_t classes) {
  const std::vector<nn::Linear> layers = {{inputs, hidden}, {hidden, classes}};
  const auto optimizer = std::make_shared<optim::SGD>(nn::parameters(layers), optim::SGDOptions{.lr = 0.01});
  const auto step = jit([=](const Tensor& x, const Tensor& labels) {
    const Tensor loss = cross_entropy(layers[1](relu(layers[0](x))), labels);
    optimizer->step(loss);
    return loss.detach();
  });
  const Tensor x = randn({batch, inputs}).realize(), labels = randint(classes, {batch}).realize();
  step(x, labels);

  Workload workload = {.inputs = nn::state_dict(layers),
                       .call = [=] { step(x, labels); },
                       .results = [=] { return Tensors{step(x, labels), layers[0].weight, layers[1].weight}; },
                       .flops = static_cast<double>(2 * batch * hidden * (2 * inputs + 3 * classes))};
  workload.inputs.insert({{"0", x}, {"1", labels}});
  return workload;
}

Workload resnet50(int64_t batch, DType dtype, const std::filesystem::path& weights) {
  constexpr double multiply_adds_per_image = 4.089e9;
  const ResNet model({3, 4, 6, 3}, 1000);
  nn::to(model, dtype);
  give_weights(model, weights);
  const auto infer = jit([=](const Tensor& images) {
    const Evaluation evaluation;
    const NoGrad no_grad;
    return model(images);
  });
  const Tensor images = randn({batch, 3, 224, 224}).cast(dtype).realize();
  infer(images);

  Workload workload = {.inputs = nn::state_dict(model),
                       .call = [=] { infer(images); },
                       .results = [=] { return Tensors{infer(images)}; },
                       .flops = 2 * multiply_adds_per_image * static_cast<double>(batch),
                       .tolerance = dtype == f32 ? 1e-4 : 0.05};
  workload.inputs["0"] = images;
  return workload;
}

Workload gpt2_step(int64_t batch, int64_t length, int64_t layers, DType dtype) {
  const Gpt2Config config = gpt2_config(layers, length);
  const auto model = std::make_shared<Gpt2>(config);
  for (const Tensor& weight : nn::parameters(*model)) weight.realize();
  const auto optimizer = std::make_shared<optim::AdamW>(nn::parameters(*model), optim::AdamWOptions{.lr = 1e-4});
  const auto step = jit([=](const Tensor& text) {
    const Autocast autocast(dtype == f32 ? std::nullopt : std::optional(dtype));
    const Tensor logits = (*model)(text.slice(1, 0, length));
    const Tensor loss = cross_entropy(logits.flatten(0, 1), text.slice(1, 1, length + 1).flatten());
    optimizer->step(loss);
    return loss.detach();
  });
  const Tensor text = randint(config.vocabulary, {batch, length + 1}).realize();
  // One step hardly shows in the weights, but the running means are then a tenth of the gradients. Those of the
  // embeddings have come through every layer.
  const auto results = [=] {
    const Tensor loss = step(text);
    const nn::StateDict state = nn::state_dict(*optimizer);
    return Tensors{loss, state.at("state.exp_avg.0"), state.at("state.exp_avg.1"), state.at("state.exp_avg.4")};
  };

  const int64_t per_layer = 12 * config.width + length;
  const int64_t multiply_adds = batch * length * config.width * (layers * per_layer + config.vocabulary);
  return {.inputs = with_parameters(*model, text),
          .call = [=] { step(text); },
          .results = results,
          .flops = static_cast<double>(6 * multiply_adds),
          .tolerance = dtype == f32 ? 1e-4 : 0.05,
          .times_compilation = true};
}

Workload smollm2(int64_t tokens, DType dtype, const std::filesystem::path& weights) {
  return decoding(tied_llama(49152, 576, 30, 3, 1536, 1e5), tokens, dtype, weights);
}

Workload gpt2_decoding(int64_t tokens, DType dtype) {
  return decoding(std::make_shared<Gpt2>(gpt2_config(12, tokens)), tokens, dtype, {});
}

Workload llama_decoding(int64_t tokens, DType dtype) {
  return decoding(tied_llama(128256, 2048, 16, 8, 8192, 5e5), tokens, dtype, {});
}

}  // namespace mind::bench
