// Continues a text token by token, with a cache of keys and values.
#pragma once

#include <mind/creation.h>
#include <mind/random.h>

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "language_model.h"

class Generator {
 public:
  /// For at most `capacity` tokens in all. The model must outlive it.
  Generator(const LanguageModel& model, int64_t capacity, const mind::SampleOptions& sampling);

  /// Appends tokens to the text, and chooses the one that follows them.
  int64_t feed(const std::vector<int64_t>& tokens);
  /// Appends the last choice and chooses again, `count` times. The device does them all without waiting for the host.
  std::vector<int64_t> advance(int64_t count);
  /// Forgets the text.
  void restart() { length_ = 0; }
  /// Those that the last choice was made from.
  const mind::Tensor& logits() const { return logits_; }

 private:
  /// From tokens to a choice and its logits.
  using Step = std::function<std::pair<mind::Tensor, mind::Tensor>(const mind::Tensor&)>;

  void prepare_for(int64_t count);

  /// The length of the text, which each step advances on the device.
  mind::Tensor position_ = mind::tensor(0);
  Step one_token_, many_tokens_;
  mind::Tensor choice_, logits_;
  int64_t capacity_, length_ = 0;
  /// What `position_` holds; unknown after a failure.
  std::optional<int64_t> device_length_;
};
