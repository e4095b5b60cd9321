// Batches of examples, in an order that depends only on the seed and the epoch.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "mind/tensor.h"

namespace mind::detail {

/// Starts `work` on another thread, under this one's runtime and modes. The result waits for it, as does its last
/// copy's destructor. It gives nothing if the work threw, or wanted a random draw, whose place would depend on timing.
std::function<std::optional<std::vector<Tensor>>()> in_background(std::function<std::vector<Tensor>()> work);

/// Equal only while the tensor keeps its value. Null unless that is computed, has no gradient, and is in memory that
/// the caller can't write.
std::shared_ptr<const void> settled_value(const Tensor& tensor);

}  // namespace mind::detail

namespace mind::nn {

/// Each example is the same number of tensors, whose shapes and dtypes agree from one example to the next.
template <class T>
concept Dataset = requires(T& dataset, int64_t index) {
  { dataset.size() } -> std::integral;
  { dataset.get(index) } -> std::convertible_to<std::vector<Tensor>>;
};

/// One of `count` loaders that share out the examples, as ranks do.
struct Shard {
  int64_t index = 0, count = 1;
};

struct DataLoaderOptions {
  int64_t batch_size = 1;
  bool shuffle = false;
  uint64_t seed = 0;
  /// Leaves out an epoch's last batch if it is short.
  bool drop_last = false;
  /// Where batches go. By default, where the tensors are; for a Dataset, the default device.
  std::optional<Device> device = {};
  /// Whether another thread fetches the next batch while this one is in use. By default, only for tensors on the CPU
  /// whose batches go to another device: a Dataset's `get` must be fit to run on that thread, and a batch early.
  std::optional<bool> prefetch = {};
  /// Each step then takes a batch for every shard from the epoch's order, and this loader gets its own. A short last
  /// step is split evenly, with the epoch's first examples to fill it up. All shards have the same state.
  Shard shard = {};
};

/// A loop over it runs from its position to the end of the epoch, and then begins the next one.
class DataLoader {
 public:
  /// A tensor for each of an example's, with the examples along a first axis.
  using Batch = std::vector<Tensor>;

  struct State {
    uint64_t seed = 0;
    /// `position` counts the examples that were handed out in this epoch.
    int64_t epoch = 0, position = 0;
    bool operator==(const State&) const = default;
  };

  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;
    const Batch& operator*() const { return batch_; }
    Iterator& operator++();
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return loader_ == nullptr; }

   private:
    friend class DataLoader;
    DataLoader* loader_ = nullptr;
    Batch batch_;
  };

  /// The examples are along each tensor's first axis.
  DataLoader(const std::vector<Tensor>& tensors, const DataLoaderOptions& options = {});
  /// Keeps a copy of the dataset, or takes it if it is moved.
  template <Dataset T>
  DataLoader(T dataset, const DataLoaderOptions& options = {})
      : DataLoader(options, static_cast<int64_t>(dataset.size())) {
    fetch_ = collating([kept = std::make_shared<T>(std::move(dataset))](int64_t index) { return kept->get(index); });
  }

  Iterator begin();
  std::default_sentinel_t end() const { return {}; }
  /// The next batch, of the next epoch if this one is over.
  Batch next();

  /// Batches in an epoch.
  int64_t size() const;
  int64_t dataset_size() const { return examples_; }
  int64_t epoch() const { return state_.epoch; }
  State state() const { return state_; }
  void set_state(const State& state);

 private:
  using Fetch = std::function<Batch(const std::vector<int64_t>& indices)>;
  struct Prefetched;
  DataLoader(const DataLoaderOptions& options, int64_t examples);
  static Fetch collating(std::function<std::vector<Tensor>(int64_t)> get);
  /// Of all shards together.
  int64_t step_size() const { return options_.batch_size * options_.shard.count; }
  bool exhausted() const;
  void begin_next_epoch();
  std::vector<int64_t> indices_at(const State& state);
  std::function<Batch()> fetcher(std::vector<int64_t> indices) const;
  std::optional<Batch> take_prefetched();
  void prefetch();

  int64_t examples_;
  DataLoaderOptions options_;
  State state_;
  /// The source is one or the other.
  std::vector<Tensor> tensors_;
  Fetch fetch_;
  /// The last shuffle that was needed, and the start of its epoch.
  std::vector<int64_t> order_;
  State ordered_;
  std::shared_ptr<const Prefetched> prefetched_;
};

}  // namespace mind::nn
