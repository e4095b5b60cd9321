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

/// Not by way of the default device where that can be helped, as reading from a GPU waits for its kernels.
Tensor indices_on(const Device& device, const std::vector<int64_t>& indices) {
  if (device != Device("cpu")) return tensor(indices, {indices.size()}).to(device);
  const auto kept = std::make_shared<std::vector<int64_t>>(indices);
  return from_blob(kept->data(), {indices.size()}, {.owner = kept, .immutable = true});
}

DataLoader::Batch take_examples(const std::vector<Tensor>& tensors, const std::vector<int64_t>& indices) {
  Tensor chosen;
  DataLoader::Batch batch;
  for (const Tensor& whole : tensors) {
    if (!chosen.defined() || chosen.device() != whole.device()) chosen = indices_on(whole.device(), indices);
    batch.push_back(take(whole, chosen));
  }
  realize(batch);
  return batch;
}

std::vector<std::shared_ptr<const void>> settled_values(const std::vector<Tensor>& tensors) {
  std::vector<std::shared_ptr<const void>> values;
  for (const Tensor& tensor : tensors) values.push_back(detail::settled_value(tensor));
  return values;
}

}  // namespace

/// A batch on its way, and what it is made from.
struct DataLoader::Prefetched {
  State state;
  std::vector<std::shared_ptr<const void>> values;
  std::function<std::optional<Batch>()> wait;
};

DataLoader::DataLoader(const DataLoaderOptions& options, int64_t examples)
    : examples_(examples), options_(options), state_{.seed = options.seed} {
  require_positive("DataLoader", "batch_size", options.batch_size);
  const auto [index, count] = options.shard;
  if (index < 0 || index >= count || count > INT64_MAX / options.batch_size)
    fail<Error>("DataLoader: there is no shard {} of {}", index, count);
  if (examples < 0) fail<Error>("DataLoader: the dataset's size is {}", examples);
}

DataLoader::DataLoader(const std::vector<Tensor>& tensors, const DataLoaderOptions& options)
    : DataLoader(options, common_length(tensors)) {
  tensors_ = tensors;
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
  return examples_ / step_size() + (!options_.drop_last && examples_ % step_size() != 0 ? 1 : 0);
}

void DataLoader::set_state(const State& state) {
  if (state.epoch < 0 || state.position < 0 || state.position > examples_) {
    fail<IndexError>("DataLoader: there is no position {} of epoch {} in {} examples", state.position, state.epoch,
                     examples_);
  }
  state_ = state;
}

bool DataLoader::exhausted() const { return examples_ - state_.position < (options_.drop_last ? step_size() : 1); }

void DataLoader::begin_next_epoch() { set_state({state_.seed, state_.epoch + 1, 0}); }

DataLoader::Batch DataLoader::next() {
  detail::require_outside_jit("DataLoader");
  if (size() == 0) fail<Error>("DataLoader: {} examples make no batch of {}", examples_, step_size());
  if (exhausted()) begin_next_epoch();
  realize(tensors_);
  std::vector<int64_t> indices = indices_at(state_);
  std::optional<Batch> batch = take_prefetched();
  if (!batch) batch = fetcher(std::move(indices))();
  state_.position += std::min(step_size(), examples_ - state_.position);
  prefetch();
  return std::move(*batch);
}

std::vector<int64_t> DataLoader::indices_at(const State& state) {
  if (const State start{state.seed, state.epoch, 0}; options_.shuffle && (order_.empty() || ordered_ != start)) {
    order_ = shuffled(examples_, state.seed, state.epoch);
    ordered_ = start;
  }
  std::vector<int64_t> indices((std::min(step_size(), examples_ - state.position) - 1) / options_.shard.count + 1);
  int64_t position = state.position + options_.shard.index * std::ssize(indices);
  for (int64_t& index : indices) index = options_.shuffle ? order_[position++ % examples_] : position++ % examples_;
  return indices;
}

/// It has the tensors' values as they are now, whatever is assigned to them before it runs.
std::function<DataLoader::Batch()> DataLoader::fetcher(std::vector<int64_t> indices) const {
  std::vector<Tensor> tensors;
  for (const Tensor& tensor : tensors_) tensors.push_back(detail::settled_value(tensor) ? tensor.detach() : tensor);
  return [tensors, fetch = fetch_, device = options_.device, indices = std::move(indices)] {
    Batch batch = fetch ? fetch(indices) : take_examples(tensors, indices);
    for (Tensor& tensor : batch) {
      if (device && tensor.device() != *device) tensor = tensor.to(*device);
    }
    return batch;
  };
}

std::optional<DataLoader::Batch> DataLoader::take_prefetched() {
  const std::shared_ptr<const Prefetched> ahead = std::exchange(prefetched_, nullptr);
  if (!ahead) return {};
  std::optional<Batch> batch = ahead->wait();
  // What failed there is done again by the caller, who so gets its error, or its random draws in their order.
  if (!batch) options_.prefetch = false;
  return ahead->state == state_ && ahead->values == settled_values(tensors_) ? batch : std::nullopt;
}

void DataLoader::prefetch() {
  const auto leaves_the_host = [&](const Tensor& x) {
    return x.device() == Device("cpu") && options_.device && *options_.device != x.device();
  };
  if (!options_.prefetch.value_or(std::ranges::any_of(tensors_, leaves_the_host))) return;
  std::vector<std::shared_ptr<const void>> values = settled_values(tensors_);
  if (std::ranges::count(values, nullptr) > 0) return;
  const State state = exhausted() ? State{state_.seed, state_.epoch + 1, 0} : state_;
  prefetched_ = std::make_shared<Prefetched>(
      Prefetched{state, std::move(values), detail::in_background(fetcher(indices_at(state)))});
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
