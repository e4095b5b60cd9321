#include "mind/data_loader.h"

#include <algorithm>
#include <numeric>

#include "mind/indexing.h"
#include "mind/memory.h"
#include "mind/model.h"
#include "nn/check.h"

namespace mind::nn {
namespace {

/// SplitMix64. Checkpoints rely on it, and the standard's distributions differ between platforms.
uint64_t next_random(uint64_t& state) {
  uint64_t z = state += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// Fisher and Yates's.
std::vector<int64_t> shuffled(int64_t count, uint64_t seed, int64_t epoch) {
  uint64_t key = next_random(seed) + static_cast<uint64_t>(epoch), state = next_random(key);
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (size_t size = order.size(); size > 1; --size) std::swap(order[size - 1], order[next_random(state) % size]);
  return order;
}

int64_t common_length(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) throw Error("DataLoader: needs at least one tensor");
  for (const Tensor& tensor : tensors) {
    if (tensor.rank() > 0 && tensor.size(0) == tensors[0].size(0)) continue;
    fail<ShapeError>("DataLoader: the tensors must share a first axis, but are {}",
                     support::join(tensors, ", ", [](const Tensor& x) { return printed(x.shape()); }));
  }
  return tensors[0].size(0).value();
}

std::string layout(const std::vector<Tensor>& example) {
  return support::join(example, ", ", [](const Tensor& x) { return printed(x.dtype()) + printed(x.shape()); });
}

bool is_alike(const Tensor& a, const Tensor& b) { return a.dtype() == b.dtype() && a.shape() == b.shape(); }

}  // namespace

DataLoader::DataLoader(const DataLoaderOptions& options, int64_t examples)
    : examples_(examples), options_(options), state_{.seed = options.seed} {
  require_positive("DataLoader", "batch_size", options.batch_size);
  if (examples < 0) fail<Error>("DataLoader: the dataset's size is {}", examples);
}

DataLoader::DataLoader(const std::vector<Tensor>& tensors, const DataLoaderOptions& options)
    : DataLoader(options, common_length(tensors)) {
  fetch_ = [tensors](const std::vector<int64_t>& indices) {
    realize(tensors);
    const Tensor chosen = tensor(indices, {indices.size()});
    Batch batch;
    for (const Tensor& whole : tensors) {
      batch.push_back(take(whole, whole.device() == chosen.device() ? chosen : chosen.to(whole.device())));
    }
    realize(batch);
    return batch;
  };
}

/// On the host, so that there is no kernel to compile, wherever the examples come from.
DataLoader::Fetch DataLoader::collating(std::function<std::vector<Tensor>(int64_t)> get) {
  return [get = std::move(get)](const std::vector<int64_t>& indices) {
    std::vector<std::vector<Tensor>> examples;
    for (const int64_t index : indices) {
      examples.push_back(get(index));
      if (std::ranges::equal(examples.back(), examples[0], is_alike)) continue;
      fail<ShapeError>("DataLoader: example {} is {}, but example {} is {}", index, layout(examples.back()), indices[0],
                       layout(examples[0]));
    }
    Batch batch;
    for (const Tensor& first : examples[0]) {
      std::vector<std::byte> bytes;
      for (const std::vector<Tensor>& example : examples) {
        const std::vector<std::byte> part = to_bytes(example[batch.size()]);
        bytes.insert(bytes.end(), part.begin(), part.end());
      }
      std::vector<Dim> shape{indices.size()};
      for (const Dim& extent : first.shape()) shape.push_back(extent);
      batch.push_back(from_bytes(bytes, shape, first.dtype()));
    }
    return batch;
  };
}

int64_t DataLoader::size() const {
  return examples_ / options_.batch_size + (!options_.drop_last && examples_ % options_.batch_size != 0 ? 1 : 0);
}

void DataLoader::set_state(const State& state) {
  if (state.epoch < 0 || state.position < 0 || state.position > examples_) {
    fail<IndexError>("DataLoader: there is no position {} of epoch {} in {} examples", state.position, state.epoch,
                     examples_);
  }
  state_ = state;
  order_.clear();
}

bool DataLoader::exhausted() const {
  return examples_ - state_.position < (options_.drop_last ? options_.batch_size : 1);
}

void DataLoader::begin_next_epoch() { set_state({state_.seed, state_.epoch + 1, 0}); }

DataLoader::Batch DataLoader::next() {
  detail::require_outside_jit("DataLoader");
  if (size() == 0) fail<Error>("DataLoader: {} examples make no batch of {}", examples_, options_.batch_size);
  if (exhausted()) begin_next_epoch();
  if (options_.shuffle && order_.empty()) order_ = shuffled(examples_, state_.seed, state_.epoch);
  std::vector<int64_t> indices(std::min(options_.batch_size, examples_ - state_.position));
  int64_t position = state_.position;
  for (int64_t& index : indices) index = options_.shuffle ? order_[position++] : position++;
  Batch batch = fetch_(indices);
  for (Tensor& tensor : batch) {
    if (options_.device && tensor.device() != *options_.device) tensor = tensor.to(*options_.device);
  }
  state_.position = position;
  return batch;
}

DataLoader::Iterator DataLoader::begin() {
  Iterator iterator;
  iterator.loader_ = this;
  return ++iterator;
}

DataLoader::Iterator& DataLoader::Iterator::operator++() {
  if (loader_->exhausted()) {
    std::exchange(loader_, nullptr)->begin_next_epoch();
  } else {
    batch_ = loader_->next();
  }
  return *this;
}

}  // namespace mind::nn
