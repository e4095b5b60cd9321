// Trains a small convolutional network on Fashion-MNIST. MIND_DEVICE=cuda runs it on a GPU, to the same bits.
#include <mind/mind.h>

#include <cmath>
#include <cstdio>

#include "arguments.h"
#include "checksum.h"
#include "dataset.h"
#include "progress.h"

using namespace mind;

namespace {

struct Arguments {
  int64_t epochs = 3;
  uint64_t seed = 0;
  std::filesystem::path data = "/usr/share/datasets/fashion-mnist";
};

/// Initialised as PyTorch does: uniform within 1 / sqrt(fan in).
Tensor weights(const Shape& shape, int fan_in) { return param((rand(shape) * 2 - 1) / std::sqrt(fan_in)); }

struct Network {
  Tensor filters1 = weights({16, 1, 3, 3}, 9), bias1 = weights({16, 1, 1}, 9);
  Tensor filters2 = weights({32, 16, 3, 3}, 16 * 9), bias2 = weights({32, 1, 1}, 16 * 9);
  Tensor hidden = weights({32 * 7 * 7, 128}, 32 * 7 * 7), bias3 = weights({128}, 32 * 7 * 7);
  Tensor output = weights({128, 10}, 128), bias4 = weights({10}, 128);

  std::vector<Tensor> parameters() const { return {filters1, bias1, filters2, bias2, hidden, bias3, output, bias4}; }

  Tensor operator()(const Tensor& images) const {
    Tensor x = (images.cast(f32) / 255 - 0.286) / 0.353;  // the training set's mean and deviation
    x = max_pool2d(relu(conv2d(x, filters1, {.padding = 1}) + bias1), 2);
    x = max_pool2d(relu(conv2d(x, filters2, {.padding = 1}) + bias2), 2);
    x = relu(matmul(x.reshape({x.size(0), -1}), hidden) + bias3);
    return matmul(x, output) + bias4;
  }
};

void train(const Network& network, const Dataset& data, const Arguments& arguments) {
  optim::AdamW optimizer(network.parameters(), {.lr = 2e-3});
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
                   {"--data DIR", arguments.data, "holds the four gzipped IDX files"}});
  const Dataset training = load_dataset(arguments.data, "train"), test = load_dataset(arguments.data, "t10k");

  manual_seed(arguments.seed);
  const Network network;
  train(network, training, arguments);
  std::printf("test accuracy %.4f\n", accuracy(network, test));
  std::printf("weights %s\n", checksum(network.parameters()).c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
