// Trains a language model with AdamW on given batches, for scripts/check_training.py to judge.
#include <mind/mind.h>

#include <iostream>

#include "language_model.h"

using namespace mind;

namespace {

/// Each batch is [sequences, length + 1]. Returns the loss of each.
std::vector<float> train(const LanguageModel& model, const Tensor& batches, double lr, bool mixed) {
  optim::AdamW optimizer(nn::parameters(model), {.lr = lr});
  const auto step = jit([&](const Tensor& number) {
    const Autocast autocast(mixed ? std::optional(bf16) : std::nullopt);
    const Tensor text = take(batches, number), logits = model(text.slice(1, 0, -1));
    Tensor loss = cross_entropy(logits.flatten(0, 1), text.slice(1, 1, text.size(1)).flatten());
    optimizer.step(loss);
    return loss;
  });
  std::vector<float> losses;
  for (int64_t number = 0; number < batches.size(0).value(); ++number) losses.push_back(step(number).item<float>());
  return losses;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw Error("usage: mind_training MODEL_FOLDER INPUT.safetensors OUTPUT.safetensors");
  const auto model = load_language_model(argv[1]);
  const nn::StateDict input = load_safetensors(argv[2]);
  const auto losses = train(*model, input.at("batches"), input.at("lr").item<double>(), input.at("bf16").item<bool>());
  nn::StateDict output = {{"losses", tensor(losses, {-1})}};
  for (const auto& [name, weight] : nn::named_parameters(*model)) output[name] = weight;
  save_safetensors(argv[3], output);
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
