#include "dataset.h"

#include <mind/error.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "idx.h"

Indices Dataset::indices() const {
  Indices all(labels.numel());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Dataset load_dataset(const std::filesystem::path& folder, const std::string& part) {
  const auto images_path = folder / (part + "-images-idx3-ubyte.gz");
  const auto labels_path = folder / (part + "-labels-idx1-ubyte.gz");
  if (!std::filesystem::exists(images_path)) {
    throw mind::Error(images_path.string() + " is missing: install dataset-fashion-mnist, or pass --data DIR");
  }
  const ByteArray images = read_idx(images_path), labels = read_idx(labels_path);

  const auto count = std::ssize(labels.values);
  if (labels.shape.size() != 1 || count == 0 || std::ranges::max(labels.values) > 9) {
    throw mind::FormatError(labels_path.string() + " should hold a list of labels from 0 to 9");
  }
  if (images.shape != std::vector<int64_t>{count, 28, 28}) {
    throw mind::FormatError(images_path.string() + " should hold an image of 28 x 28 for each of the " +
                            std::to_string(count) + " labels");
  }
  return {mind::tensor(images.values, {count, 1, 28, 28}),
          mind::tensor(std::vector<int64_t>(labels.values.begin(), labels.values.end()), {count})};
}

// Fisher-Yates. The remainder's bias is below 2^-32.
Indices shuffled(Indices indices, std::mt19937_64& generator) {
  for (size_t left = indices.size(); left > 1; --left) std::swap(indices[left - 1], indices[generator() % left]);
  return indices;
}

std::vector<mind::Tensor> split(const Indices& indices, size_t batch_size, mind::nn::Shard shard) {
  if (std::cmp_greater(shard.count, batch_size)) throw mind::Error("there are more ranks than examples in a batch");
  std::vector<mind::Tensor> batches;
  for (size_t start = 0; start + shard.count <= indices.size(); start += batch_size) {
    const size_t size = std::min(batch_size, indices.size() - start);
    const auto edge = [&](size_t index) { return indices.data() + start + size * index / shard.count; };
    batches.push_back(mind::tensor(Indices(edge(shard.index), edge(shard.index + 1)), {-1}));
  }
  return batches;
}
