// Trains a small convolutional network on Fashion-MNIST. MIND_DEVICE=cuda runs it on a GPU, to the same bits.
#include <mind/mind.h>

#include <cstdio>

#include "arguments.h"
#include "checksum.h"
#include "dataset.h"
#include "network.h"
#include "onnx_output.h"
#include "progress.h"

using namespace mind;

namespace {

struct Arguments {
  int64_t epochs = 3;
  uint64_t seed = 0;
  std::filesystem::path data = "/usr/share/datasets/fashion-mnist";
  std::filesystem::path onnx, record;
};

void train(const Network& network, const Dataset& data, const Arguments& arguments) {
  optim::AdamW optimizer(nn::parameters(network), {.lr = 2e-3});
  const Tensor total_loss = zeros({});  // Summed on the device, so that no step waits for it.
  const auto learn = [&](const Tensor& batch) {
    const Tensor loss = cross_entropy(network(take(data.images, batch)), take(data.labels, batch));
    optimizer.step(loss);
    total_loss.assign(total_loss + loss.detach());
  };
  const auto step = jit(learn, {.dynamic = {{.max = 128}}});  // One trace serves the short last batch too.

  std::mt19937_64 generator(arguments.seed);
  for (int epoch = 1; epoch <= arguments.epochs; ++epoch) {
    const Progress progress("epoch " + std::to_string(epoch));
    const std::vector<Tensor> batches = split(shuffled(data.indices(), generator), 128);
    total_loss.assign(zeros({}));
    for (size_t i = 0; i < batches.size(); ++i) {
      step(batches[i]);
      progress.show(i + 1, batches.size());
    }
    const double loss = total_loss.item<double>() / static_cast<double>(batches.size());
    std::printf("epoch %d  loss %.4f  %.3f s\n", epoch, loss, progress.seconds());
  }
}

double accuracy(const Network& network, const Dataset& data) {
  const auto count_correct = jit([&](const Tensor& batch) {
    return sum(argmax(network(take(data.images, batch)), 1) == take(data.labels, batch));
  });
  double correct = 0;
  for (const Tensor& batch : split(data.indices(), 500)) correct += count_correct(batch).item<double>();
  return correct / static_cast<double>(data.labels.numel());
}

}  // namespace

int main(int argc, char** argv) try {
  Arguments arguments;
  parse_arguments(argc, argv, "Trains a convolutional network on Fashion-MNIST, on the device that MIND_DEVICE names.",
                  {{"--epochs N", arguments.epochs, "passes over the training set"},
                   {"--seed N", arguments.seed, "decides the first weights and the order of the batches"},
                   {"--data DIR", arguments.data, "holds the four gzipped IDX files"},
                   {"--export FILE.onnx", arguments.onnx, "gets the trained network"},
                   {"--record FILE.safetensors", arguments.record, "gets the test images and their logits"}});
  const OnnxOutput onnx(arguments.onnx);
  const Dataset training = load_dataset(arguments.data, "train"), test = load_dataset(arguments.data, "t10k");

  manual_seed(arguments.seed);
  const Network network;
  train(network, training, arguments);
  std::printf("test accuracy %.4f\n", accuracy(network, test));
  std::printf("weights %s\n", checksum(nn::parameters(network)).c_str());
  if (onnx.wanted()) onnx.save(network.program());
  if (!arguments.record.empty()) {
    save_safetensors(arguments.record, {{"images", test.images}, {"logits", network.program()({test.images})[0]}});
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
