// Continues a text token by token, with a cache of keys and values.
#pragma once

#include <mind/random.h>

#include <functional>
#include <utility>
#include <vector>

#include "language_model.h"

class Generator {
 public:
  /// For at most `capacity` tokens in all. The model must outlive it.
  Generator(const LanguageModel& model, int64_t capacity, const mind::SampleOptions& sampling);

  /// Appends tokens to the text, and chooses the one that follows them.
  int64_t feed(const std::vector<int64_t>& tokens);
  /// Forgets the text.
  void restart() { length_ = 0; }
  /// Those that the last choice was made from.
  const mind::Tensor& logits() const { return logits_; }

 private:
  /// From tokens and the position of the first, to a choice and its logits.
  using Step = std::function<std::pair<mind::Tensor, mind::Tensor>(const mind::Tensor&, int64_t)>;

  Step one_token_, many_tokens_;
  mind::Tensor logits_;
  int64_t capacity_, length_ = 0;
};
