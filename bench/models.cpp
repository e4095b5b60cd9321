#include "models.h"

#include <cmath>
#include <memory>

#include "generator.h"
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

LlamaConfig smollm2_config() {
  LlamaConfig config = {.vocabulary = 49152,
                        .context = 8192,
                        .width = 576,
                        .layers = 30,
                        .heads = 9,
                        .key_heads = 3,
                        .head_width = 64,
                        .hidden = 1536,
                        .eps = 1e-5,
                        .tied = true,
                        .attention_bias = false,
                        .mlp_bias = false,
                        .frequencies = {}};
  for (int pair = 0; pair < 32; ++pair) config.frequencies.push_back(static_cast<float>(std::pow(1e5, -pair / 32.0)));
  return config;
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

Workload resnet50(int64_t batch, const std::filesystem::path& weights) {
  constexpr double multiply_adds_per_image = 4.089e9;
  const ResNet model({3, 4, 6, 3}, 1000);
  give_weights(model, weights);
  const auto infer = jit([=](const Tensor& images) {
    const Evaluation evaluation;
    const NoGrad no_grad;
    return model(images);
  });
  const Tensor images = randn({batch, 3, 224, 224}).realize();
  infer(images);

  Workload workload = {.inputs = nn::state_dict(model),
                       .call = [=] { infer(images); },
                       .results = [=] { return Tensors{infer(images)}; },
                       .flops = 2 * multiply_adds_per_image * static_cast<double>(batch)};
  workload.inputs["0"] = images;
  return workload;
}

Workload smollm2(int64_t tokens, DType dtype, const std::filesystem::path& weights) {
  const LlamaConfig config = smollm2_config();
  const auto model = std::make_shared<Llama>(config);
  nn::to(*model, dtype);
  give_weights(*model, weights);
  const auto generator = std::make_shared<Generator>(*model, tokens, SampleOptions{.temperature = 0});
  const Tensor text = randint(config.vocabulary, {tokens}).realize();
  const auto decode = [model, generator, ids = text.to_vector<int64_t>()] {
    generator->restart();
    for (const int64_t id : ids) generator->feed({id});
    return Tensors{generator->logits()};
  };
  generator->feed({0});

  Workload workload = {.inputs = {{"0", text}},
                       .call = decode,
                       .results = decode,
                       .bytes = bytes_of(nn::parameters(*model)) * static_cast<double>(tokens),
                       .tokens = static_cast<double>(tokens),
                       .tolerance = 0.1};
  for (const auto& [name, weight] : nn::named_parameters(*model)) workload.inputs[name] = weight;
  return workload;
}

}  // namespace mind::bench
