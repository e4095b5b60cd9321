// Trains a small convolutional network on Fashion-MNIST. MIND_DEVICE=cuda runs it on a GPU, to the same bits.
// Under mpirun, the ranks share each batch.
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

constexpr int64_t batch_size = 128;

struct Arguments {
  int64_t epochs = 3;
  uint64_t seed = 0;
  std::filesystem::path data = "/usr/share/datasets/fashion-mnist";
  std::filesystem::path onnx, record, checkpoint;
};

void train(const Network& network, const Dataset& data, const Arguments& arguments) {
  optim::AdamW optimizer(nn::parameters(network), {.lr = 2e-3});
  const Tensor total_loss = zeros({});  // Summed on the device, so that no step waits for it.
  const auto learn = [&](const Tensor& batch) {
    const Tensor loss = cross_entropy(network(take(data.images, batch)), take(data.labels, batch));
    total_loss.assign(total_loss + loss.detach());
    optimizer.step(dist::average(optimizer.gradients(loss)));
  };
  const auto step = jit(
      learn,
      {.dynamic = {{.max = (batch_size - 1) / dist::world_size() + 1}}});  // One trace serves the short last batch too.

  int64_t finished = 0;
  const nn::Checkpoint checkpoint{{"network", network}, {"optimizer", optimizer}, {"epochs", finished}};
  if (!arguments.checkpoint.empty()) dist::resume(checkpoint, arguments.checkpoint);
  std::mt19937_64 generator(arguments.seed);
  for (int epoch = 1; epoch <= arguments.epochs; ++epoch) {
    const Progress progress("epoch " + std::to_string(epoch));
    const std::vector<Tensor> batches = split(shuffled(data.indices(), generator), batch_size, dist::shard());
    if (epoch <= finished) continue;
    total_loss.assign(zeros({}));
    for (size_t i = 0; i < batches.size(); ++i) {
      step(batches[i]);
      if (dist::rank() == 0) progress.show(i + 1, batches.size());
    }
    const double loss =
        dist::all_reduce(total_loss, dist::Combine::mean).item<double>() / static_cast<double>(batches.size());
    if (dist::rank() == 0) std::printf("epoch %d  loss %.4f  %.3f s\n", epoch, loss, progress.seconds());
    finished = epoch;
    if (!arguments.checkpoint.empty()) dist::save_checkpoint(checkpoint, arguments.checkpoint);
  }
}

/// Each rank has applied the same updates by itself.
void check_that_ranks_agree(const Network& network) {
  const std::vector<Tensor> own = nn::parameters(network);
  std::vector<Tensor> of_rank_0;
  for (const Tensor& weight : own) of_rank_0.push_back(dist::broadcast(weight));
  if (checksum(own) != checksum(of_rank_0)) throw Error("the weights differ from those of rank 0");
  dist::barrier();
  if (dist::rank() == 0) std::printf("all %d ranks have the same weights\n", dist::world_size());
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
  parse_arguments(
      argc, argv, "Trains a convolutional network on Fashion-MNIST, on the device that MIND_DEVICE names.",
      {{"--epochs N", arguments.epochs, "passes over the training set"},
       {"--seed N", arguments.seed, "decides the first weights and the order of the batches"},
       {"--data DIR", arguments.data, "holds the four gzipped IDX files"},
       {"--checkpoint FILE", arguments.checkpoint, "is written after each epoch; a later run goes on from it"},
       {"--export FILE.onnx", arguments.onnx, "gets the trained network"},
       {"--record FILE.safetensors", arguments.record, "gets the test images and their logits"}});
  const OnnxOutput onnx(arguments.onnx);
  const Runtime runtime({.device = dist::local_device().name()});
  const Dataset training = load_dataset(arguments.data, "train"), test = load_dataset(arguments.data, "t10k");

  manual_seed(arguments.seed);
  const Network network;
  dist::broadcast_state(network);
  train(network, training, arguments);
  if (dist::world_size() > 1) check_that_ranks_agree(network);
  if (dist::rank() != 0) return 0;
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
