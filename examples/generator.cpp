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
  const auto step = [&model, sampling, cache = empty_cache(model, capacity)](const Tensor& tokens,
                                                                             const Tensor& position) {
    const NoGrad no_grad;
    std::vector<Past> past = cache;  // Copies of handles: assigning to them fills the cache, in place.
    for (Past& layer : past) layer.length = position;
    const Tensor logits = model.logits(model.features(tokens, past).select(1, -1)).cast(f32)[0];
    return std::pair(sample(logits, sampling), logits);
  };
  // Two traces serve every position and every length. That for one token has products of a matrix and a vector.
  one_token_ = jit(step);
  many_tokens_ = jit(step, {.dynamic = {{.argument = 0, .axis = 1, .max = std::min(longest_piece, capacity)}}});
}

int64_t Generator::feed(const std::vector<int64_t>& tokens) {
  const int64_t count = std::ssize(tokens);
  if (count == 0) throw Error("there is no token to continue from");
  if (length_ + count > capacity_) throw LimitError("the cache holds only " + std::to_string(capacity_) + " tokens");
  const Step& step = count == 1 ? one_token_ : many_tokens_;
  Tensor choice;
  for (int64_t start = 0; start < count; start += longest_piece) {
    const std::vector<int64_t> piece(tokens.begin() + start, tokens.begin() + std::min(start + longest_piece, count));
    std::tie(choice, logits_) = step(tensor(piece, {1, -1}), length_ + start);
  }
  length_ += count;
  return choice.item<int64_t>();
}
