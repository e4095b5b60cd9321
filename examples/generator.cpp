#include "generator.h"

#include <mind/mind.h>

#include <algorithm>

using namespace mind;

namespace {

/// A long prompt goes through in pieces, which bounds the memory for intermediates.
constexpr int64_t longest_piece = 128;

std::vector<Past> empty_cache(const LanguageModel& model, int64_t capacity) {
  const LanguageModel::Sizes sizes = model.sizes();
  const Shape shape = {1, sizes.key_heads, capacity, sizes.head_width};
  const DType dtype = nn::parameters(model).front().dtype();
  std::vector<Past> cache(sizes.layers);
  for (Past& past : cache) past = {.keys = zeros(shape, dtype).realize(), .values = zeros(shape, dtype).realize()};
  return cache;
}

}  // namespace

Generator::Generator(const LanguageModel& model, int64_t capacity, const SampleOptions& sampling)
    : capacity_(capacity) {
  const auto step = [&model, sampling, cache = empty_cache(model, capacity),
                     position = position_](const Tensor& tokens) {
    const NoGrad no_grad;
    std::vector<Past> past = cache;  // Copies of handles: assigning to them fills the cache, in place.
    for (Past& layer : past) layer.length = position.clone();
    const Tensor logits = model.logits(model.features(tokens, past).select(1, -1)).cast(f32)[0];
    position.assign(position + tokens.size(1));
    return std::pair(sample(logits, sampling).reshape({1, 1}), logits);
  };
  // Two traces serve every position and every length. That for one token has products of a matrix and a vector.
  one_token_ = jit(step);
  many_tokens_ = jit(step, {.dynamic = {{.argument = 0, .axis = 1, .max = std::min(longest_piece, capacity)}}});
}

int64_t Generator::feed(const std::vector<int64_t>& tokens) {
  const int64_t count = std::ssize(tokens);
  if (count == 0) throw Error("there is no token to continue from");
  prepare_for(count);
  const Step& step = count == 1 ? one_token_ : many_tokens_;
  for (int64_t start = 0; start < count; start += longest_piece) {
    const std::vector<int64_t> piece(tokens.begin() + start, tokens.begin() + std::min(start + longest_piece, count));
    std::tie(choice_, logits_) = step(tensor(piece, {1, -1}));
  }
  const auto token = choice_.item<int64_t>();
  device_length_ = length_ += count;
  return token;
}

std::vector<int64_t> Generator::advance(int64_t count) {
  if (count < 1) throw Error("the number of tokens to choose should be positive, not " + std::to_string(count));
  if (length_ == 0 || device_length_ != length_) throw Error("there is no token to continue from");
  prepare_for(count);
  std::vector<Tensor> choices;
  while (std::ssize(choices) < count) {
    std::tie(choice_, logits_) = one_token_(choice_);
    choices.push_back(choice_);
  }
  std::vector<int64_t> tokens;
  for (const Tensor& choice : choices) tokens.push_back(choice.item<int64_t>());
  device_length_ = length_ += count;
  return tokens;
}

void Generator::prepare_for(int64_t count) {
  if (count > capacity_ - length_) throw LimitError("the cache holds only " + std::to_string(capacity_) + " tokens");
  if (std::exchange(device_length_, std::nullopt) != length_) position_.assign(tensor(length_));
}
