// Operators that choose by their data, which the host reads. A model that has one runs untraced.
#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <map>

#include "mind/elementwise.h"
#include "mind/indexing.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

Tensor list_of(const std::vector<int64_t>& items) { return tensor(items, {items.size()}); }

/// Without an axis, of the flattened input.
std::pair<Tensor, int> input_and_axis(const Call& call, const Tensor& x) {
  return call.has_attribute("axis") ? std::pair(x, call.axis(x.rank())) : std::pair(x.flatten(), 0);
}

Tensor compress_node(const Call& call) {
  const auto [x, axis] = input_and_axis(call, call[0]);
  return take(x, nonzero(call.computed(1).flatten()).flatten(), axis);
}

/// The positions of the rows that are equal, for each distinct row in ascending order.
template <class T>
std::vector<std::vector<int64_t>> equal_rows(const Tensor& rows) {
  const std::vector<T> elements = rows.to_vector<T>();
  const int64_t width = rows.size(1).value();
  const auto is_before = [&](int64_t a, int64_t b) {
    const auto first = elements.begin() + a * width, second = elements.begin() + b * width;
    return std::is_lt(
        std::lexicographical_compare_three_way(first, first + width, second, second + width, std::weak_order));
  };
  std::vector<int64_t> order = arange(rows.size(0)).to_vector<int64_t>();
  std::ranges::sort(order, [&](int64_t a, int64_t b) { return a < b ? !is_before(b, a) : is_before(a, b); });
  std::vector<std::vector<int64_t>> groups;
  for (const int64_t row : order) {
    if (groups.empty() || is_before(groups.back()[0], row)) groups.emplace_back();
    groups.back().push_back(row);
  }
  return groups;
}

Outputs unique_node(const Call& call) {
  const auto [x, axis] = input_and_axis(call, call.computed(0));
  const Tensor rows = x.movedim(axis, 0).unsqueeze(-1).flatten(1);
  auto groups = (is_real(x) ? equal_rows<double> : x.dtype() == u64 ? equal_rows<uint64_t> : equal_rows<int64_t>)(rows);
  if (!call.flag("sorted", true)) std::ranges::sort(groups);
  std::vector<int64_t> firsts, counts, inverse(rows.size(0).value());
  for (const std::vector<int64_t>& group : groups) {
    for (const int64_t row : group) inverse[row] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  return {take(x, list_of(firsts), axis), list_of(firsts), list_of(inverse), list_of(counts)};
}

/// Each box is two opposite corners, or a centre and two sides. It gives their intersection over their union.
float overlap_of(const float* a, const float* b, bool is_centred) {
  float shared = 1, area_a = 1, area_b = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const auto ends = [&](const float* box) -> std::pair<float, float> {
      if (is_centred) return {box[axis] - box[axis + 2] / 2, box[axis] + box[axis + 2] / 2};
      return std::minmax(box[axis], box[axis + 2]);
    };
    const auto [a_low, a_high] = ends(a);
    const auto [b_low, b_high] = ends(b);
    shared *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
    area_a *= a_high - a_low;
    area_b *= b_high - b_low;
  }
  return shared > 0 ? shared / (area_a + area_b - shared) : 0;
}

Tensor suppression_node(const Call& call) {
  const Tensor boxes = input_of_rank(call, 0, 3), given = input_of_rank(call, 1, 3);
  if (boxes.shape() != Shape{given.size(0), given.size(2), 4}) throw ShapeError("its boxes don't fit its scores");
  const std::vector<float> scores = call.computed(1).to_vector<float>(), corners = boxes.to_vector<float>();
  const int64_t classes = given.size(1).value(), count = given.size(2).value();
  const int64_t most = call.has(2) ? call.read_integer(2) : 0;
  const double most_overlap = call.has(3) ? call.read_reals(3).at(0) : 0;
  const double least_score = call.has(4) ? call.read_reals(4).at(0) : -INFINITY;
  const bool is_centred = call.flag("center_point_box");
  std::vector<int64_t> selected;
  for (int64_t row = 0; row * count < std::ssize(scores); ++row) {
    const auto score = [&](int64_t box) { return scores[row * count + box]; };
    const auto place = [&](int64_t box) { return &corners[(row / classes * count + box) * 4]; };
    std::vector<int64_t> candidates, kept;
    for (int64_t box = 0; box < count; ++box) {
      if (score(box) > least_score) candidates.push_back(box);
    }
    std::ranges::sort(candidates, {}, [&](int64_t box) { return std::pair(-score(box), box); });
    for (const int64_t box : candidates) {
      const auto hides = [&](int64_t other) { return overlap_of(place(box), place(other), is_centred) > most_overlap; };
      if (std::ssize(kept) < most && std::ranges::none_of(kept, hides)) kept.push_back(box);
    }
    for (const int64_t box : kept) selected.insert(selected.end(), {row / classes, row % classes, box});
  }
  return tensor(selected, {selected.size() / 3, 3});
}

/// The column of each n-gram whose length is among those to count.
std::map<std::vector<int64_t>, int64_t> columns_of_grams(const Call& call) {
  const std::vector<int64_t> pool = call.integers("pool_int64s"), columns = call.integers("ngram_indexes");
  std::vector<int64_t> starts = call.integers("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts[0] < 0 || !std::ranges::is_sorted(starts)) call.refuse("its ngram_counts don't fit its pool");
  std::map<std::vector<int64_t>, int64_t> grams;
  for (int64_t length = 1, number = 0; length < std::ssize(starts); ++length) {
    for (int64_t start = starts[length - 1]; start + length <= starts[length]; start += length, ++number) {
      if (length < call.integer("min_gram_length") || length > call.integer("max_gram_length")) continue;
      const int64_t column = checked_size(call, "ngram_indexes", columns.at(number), 0);
      grams.emplace(std::vector(pool.begin() + start, pool.begin() + start + length), column);
    }
  }
  return grams;
}

Tensor count_grams_node(const Call& call) {
  const Tensor x = input_of_rank(call, 0, 1, 2);
  const std::vector<int64_t> words = call.computed(0).to_vector<int64_t>(), columns = call.integers("ngram_indexes");
  if (columns.empty()) call.refuse("it has no ngram_indexes");
  const auto grams = columns_of_grams(call);
  const int64_t length = x.size(-1).value(),
                width = checked_size(call, "ngram_indexes", std::ranges::max(columns), 0) + 1;
  const int64_t longest = std::min(call.integer("max_gram_length"), std::ssize(call.integers("ngram_counts")));
  const int64_t skips = std::min(call.integer("max_skip_count"), length);
  std::vector<int64_t> hits;
  for (int64_t start = 0; start < std::ssize(words); ++start) {
    const int64_t row = start / length;
    for (int64_t step = 1; step <= skips + 1; ++step) {
      std::vector<int64_t> gram;
      for (int64_t next = start; next < (row + 1) * length && std::ssize(gram) < longest; next += step) {
        gram.push_back(words[next]);
        if (grams.contains(gram) && (step == 1 || gram.size() > 1)) hits.push_back(row * width + grams.at(gram));
      }
    }
  }
  const Tensor none = zeros(x.rank() == 1 ? Shape{width} : Shape{x.size(0), width});
  const Tensor counts = index_add(none.flatten(), 0, list_of(hits), ones({hits.size()})).reshape(none.shape());
  const std::string mode = one_of(call, "mode", {"TF", "IDF", "TFIDF"});
  const auto weights = call.attribute<std::vector<double>>("weights", std::vector{1.0});
  const Tensor factors = tensor(std::vector<float>(weights.begin(), weights.end()), {weights.size()});
  return mode == "TF" ? counts : (mode == "IDF" ? minimum(counts, 1) : counts) * factors;
}

constexpr auto selection_table = std::to_array<Operator>({
    {"Compress", compress_node},
    {"NonMaxSuppression", suppression_node},
    {"NonZero", [](const Call& call) { return nonzero(call.computed(0)).transpose(0, 1); }},
    {"TfIdfVectorizer", count_grams_node},
    {"Unique", unique_node},
});

}  // namespace

Operators selection_operators() { return selection_table; }

}  // namespace mind::onnx
