// Products of tensors whose axes carry labels, as a sequence of batched matrix products.
#include <algorithm>
#include <map>
#include <numeric>

#include "mind/products.h"
#include "tensor/check.h"
#include "tensor/operations/movement.h"
#include "tensor/operations/reduction.h"
#include "tensor/promotion.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/print.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

/// A letter is its own label. The axes of an ellipsis are -1, -2 and so on, from its end.
using Labels = std::vector<int>;

struct Factor {
  UOp value;
  Labels labels;
};

bool has(const Labels& labels, int label) { return std::ranges::count(labels, label) > 0; }

int axis_of(const Labels& labels, int label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

Labels operator+(Labels left, const Labels& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Labels among(Labels labels, const Labels& others, bool wanted = true) {
  std::erase_if(labels, [&](int label) { return has(others, label) != wanted; });
  return labels;
}

Labels without(const Labels& labels, const Labels& others) { return among(labels, others, false); }

Labels consecutive(int first, int count) {
  Labels labels(count);
  std::iota(labels.begin(), labels.end(), first);
  return labels;
}

class Product {
 public:
  Product(const char* operation, std::vector<Factor> factors, Labels output)
      : operation_(operation), factors_(std::move(factors)), output_(std::move(output)) {
    for (const Factor& factor : factors_) note_extents(factor);
    check_size(operation_, extents(output_));
  }

  Tensor compute() {
    const DType dtype = result_dtype();
    // Sums of factors, and products of more than two, need all their bits and all their range.
    const auto is_summed_alone = [&](size_t i) {
      return !without(factors_[i].labels, needed_apart_from(i, i)).empty();
    };
    if (is_small_float(dtype) && factors_.size() == 2 && !is_summed_alone(0) && !is_summed_alone(1)) precision_ = dtype;
    for (Factor& factor : factors_) {
      factor = distinct({cast(cast(factor.value, dtype), dtype == bool_ ? u8 : widened(dtype)), factor.labels});
    }
    for (size_t i = 0; i < factors_.size(); ++i) factors_[i] = summed(factors_[i], needed_apart_from(i, i));
    while (factors_.size() > 1) {
      const auto [a, b] = cheapest_pair();
      factors_[a] = multiplied(factors_[a], factors_[b], needed_apart_from(a, b));
      factors_.erase(factors_.begin() + static_cast<ptrdiff_t>(b));
    }
    return result(operation_, cast(spread(factors_[0], output_), dtype));
  }

 private:
  void note_extents(const Factor& factor) {
    for (int axis = 0; const int label : factor.labels) {
      const UOp& extent = factor.value.shape()[axis++];
      UOp& known = extents_.try_emplace(label, extent).first->second;
      // An extent of 1 broadcasts between operands, but not along a diagonal.
      const UOp& twin = factor.value.shape()[axis_of(factor.labels, label)];
      if (extent != twin || (extent != known && !equals(extent, 1) && !equals(known, 1))) {
        fail<ShapeError>("{}: the extents of '{}' differ, {} != {}, in {}", operation_,
                         label < 0 ? "..." : std::string(1, static_cast<char>(label)),
                         to_string(extent != twin ? twin : known), to_string(extent),
                         support::join(factors_, ", ", [](const Factor& each) { return shape_text(each.value); }));
      }
      if (!equals(extent, 1)) known = extent;
    }
  }

  /// As in PyTorch, an integer operand that is summed by itself is summed in i64.
  DType result_dtype() const {
    DType dtype = factors_[0].value.dtype();
    bool sums = false;
    for (size_t i = 0; i < factors_.size(); ++i) {
      const Factor& factor = factors_[i];
      const bool alone = !without(factor.labels, needed_apart_from(i, i)).empty();
      dtype = promote(operation_, dtype, (alone ? counting(factor.value) : factor.value).dtype());
      sums |= !without(factor.labels, output_).empty();
    }
    if (dtype == bool_ && sums) fail<DTypeError>("{}: is not defined for bools; convert with cast()", operation_);
    return dtype;
  }

  UOps extents(const Labels& labels) const {
    UOps shape;
    for (const int label : labels) shape.push_back(extents_.at(label));
    return shape;
  }

  double size(const Labels& labels) const {
    double elements = 1;
    for (const UOp& extent : extents(labels)) elements *= static_cast<double>(extent.bounds().max);
    return elements;
  }

  Labels needed_apart_from(size_t a, size_t b) const {
    Labels needed = output_;
    for (size_t i = 0; i < factors_.size(); ++i) {
      if (i != a && i != b) needed = needed + factors_[i].labels;
    }
    return needed;
  }

  /// With each label once, and no axis that would have to be broadcast.
  Factor distinct(Factor factor) const {
    auto& [value, labels] = factor;
    for (int axis = value.rank() - 1; axis >= 0; --axis) {
      const int label = labels[axis], first = axis_of(labels, label);
      if (first != axis) {
        value = move_axis(diagonal_of(value, 0, first, axis), value.rank() - 2, first);
      } else if (value.shape()[axis] != extents_.at(label)) {
        value = reshape_axis(value, axis, {});
      } else {
        continue;
      }
      labels.erase(labels.begin() + axis);
    }
    return factor;
  }

  /// The factor's axes in this order, and repeated along those that it lacks.
  UOp spread(const Factor& factor, const Labels& labels) const {
    std::vector<int> order;
    UOps aligned;
    for (const int label : labels) {
      if (has(factor.labels, label)) order.push_back(axis_of(factor.labels, label));
      aligned.push_back(has(factor.labels, label) ? extents_.at(label) : index(1));
    }
    check_size(operation_, extents(labels));
    return broadcast(reshape(permute(factor.value, order), aligned), extents(labels));
  }

  Factor summed(const Factor& factor, const Labels& needed) const {
    const Labels kept = among(factor.labels, needed);
    if (kept == factor.labels) return factor;
    std::vector<int> axes;
    for (const int label : without(factor.labels, needed)) axes.push_back(axis_of(factor.labels, label));
    return {reshape(reduce_over(Op::Add, factor.value, axes), extents(kept)), kept};
  }

  /// Greedy: of the pairs that share a label, the one whose product frees the most memory, and then the least work.
  std::pair<size_t, size_t> cheapest_pair() const {
    std::map<int, int> uses;
    for (const int label : output_) ++uses[label];
    for (const Factor& factor : factors_) {
      for (const int label : factor.labels) ++uses[label];
    }
    std::vector<std::tuple<bool, double, double, size_t, size_t>> costs;
    for (size_t b = 1; b < factors_.size(); ++b) {
      for (size_t a = 0; a < b; ++a) {
        const Labels &left = factors_[a].labels, &right = factors_[b].labels, both = left + without(right, left);
        Labels kept = both;
        std::erase_if(kept, [&](int label) { return uses[label] == has(left, label) + has(right, label); });
        const double growth = size(kept) - size(left) - size(right);
        costs.emplace_back(among(left, right).empty(), growth, size(both), a, b);
      }
    }
    const auto [apart, growth, work, a, b] = std::ranges::min(costs);
    return {a, b};
  }

  Factor multiplied(const Factor& a, const Factor& b, const Labels& needed) const {
    const Labels shared = among(a.labels, b.labels), batch = among(shared, needed), depth = without(shared, needed);
    const Labels rows = without(a.labels, shared), columns = without(b.labels, shared);
    if (depth.empty() ||
        (rows.empty() && columns.empty())) {  // no element is used twice in a sum, so tiles gain nothing
      const Labels both = a.labels + columns;
      return summed({spread(a, both) * spread(b, both), both}, needed);
    }
    const auto matrices = [&](const Factor& factor, const Labels& down, const Labels& across) {
      const UOps sides{product_of(extents(down)), product_of(extents(across))};
      UOps shape = extents(batch);
      shape.insert(shape.end(), sides.begin(), sides.end());
      return reshape(spread(factor, batch + down + across), shape);
    };
    const Labels kept = batch + rows + columns;
    check_size(operation_, extents(kept));
    return {reshape(contract(matrices(a, rows, depth), matrices(b, depth, columns), precision_), extents(kept)), kept};
  }

  const char* operation_;
  std::vector<Factor> factors_;
  Labels output_;
  DType precision_ = void_type;
  std::map<int, UOp> extents_;
};

/// The subscripts of one operand, or of the result.
struct Subscripts {
  Labels letters;
  std::optional<size_t> ellipsis;

  Labels with_ellipsis_of(int axes) const {
    Labels labels = letters;
    const Labels anonymous = consecutive(-axes, axes);
    if (ellipsis) labels.insert(labels.begin() + static_cast<ptrdiff_t>(*ellipsis), anonymous.begin(), anonymous.end());
    return labels;
  }
};

Subscripts parse_subscripts(std::string_view text, std::string_view equation) {
  Subscripts subscripts;
  while (!text.empty()) {
    const char next = text[0];
    if (text.starts_with("...") && !subscripts.ellipsis) {
      subscripts.ellipsis = subscripts.letters.size();
      text.remove_prefix(2);
    } else if ((next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z')) {
      subscripts.letters.push_back(next);
    } else if (next != ' ') {
      fail<ShapeError>("einsum: unexpected '{}' in \"{}\"; subscripts are letters, and one ... at most", next,
                       equation);
    }
    text.remove_prefix(1);
  }
  return subscripts;
}

std::vector<Factor> parse_operands(std::string_view text, std::string_view equation,
                                   const std::vector<Tensor>& tensors) {
  if (const auto named = std::ranges::count(text, ',') + 1; named != std::ssize(tensors)) {
    fail<ShapeError>("einsum: \"{}\" has subscripts for {} operands, not {}", equation, named, tensors.size());
  }
  std::vector<Factor> factors;
  for (const Tensor& tensor : tensors) {
    const std::string_view own = text.substr(0, text.find(','));
    text.remove_prefix(std::min(own.size() + 1, text.size()));
    const Subscripts subscripts = parse_subscripts(own, equation);
    const UOp value = autocast(graph_of(tensor));
    const int unnamed = value.rank() - static_cast<int>(subscripts.letters.size());
    if (unnamed < 0 || (unnamed > 0 && !subscripts.ellipsis)) {
      fail<ShapeError>("einsum: \"{}\" doesn't name the axes of {}, in \"{}\"", own, shape_text(value), equation);
    }
    factors.push_back({value, subscripts.with_ellipsis_of(unnamed)});
  }
  return factors;
}

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  // Ordering the products takes cubic time.
  constexpr size_t most_operands = 256, longest_equation = 1 << 16;
  if (operands.size() > most_operands) fail<ShapeError>("einsum: there are more than {} operands", most_operands);
  if (equation.size() > longest_equation) {
    fail<ShapeError>("einsum: the equation is longer than {} characters", longest_equation);
  }
  const size_t arrow = equation.find("->");
  std::vector<Factor> factors = parse_operands(equation.substr(0, arrow), equation, operands);
  Labels all;
  for (const Factor& factor : factors) all = all + factor.labels;
  std::ranges::sort(all);

  Subscripts wanted{{}, 0};
  if (arrow == std::string_view::npos) {
    const auto is_free = [&](int label) { return label > 0 && std::ranges::count(all, label) == 1; };
    std::ranges::copy_if(all, std::back_inserter(wanted.letters), is_free);
  } else {
    wanted = parse_subscripts(equation.substr(arrow + 2), equation);
  }
  for (const int letter : wanted.letters) {
    if (has(all, letter) && std::ranges::count(wanted.letters, letter) == 1) continue;
    fail<ShapeError>("einsum: '{}' in the result of \"{}\" {}", static_cast<char>(letter), equation,
                     has(all, letter) ? "is repeated" : "belongs to no operand");
  }
  const int unnamed = all.empty() ? 0 : std::max(-all[0], 0);
  return Product("einsum", std::move(factors), wanted.with_ellipsis_of(unnamed)).compute();
}

Tensor outer(const Tensor& a, const Tensor& b) {
  const UOp left = autocast(graph_of(a)), right = autocast(graph_of(b));
  if (left.rank() != 1 || right.rank() != 1) {
    fail<ShapeError>("outer: needs two vectors, not {} and {}", shape_text(left), shape_text(right));
  }
  return Product("outer", {{left, {0}}, {right, {1}}}, {0, 1}).compute();
}

Tensor tensordot(const Tensor& a, const Tensor& b, int count) {
  if (count < 0 || count > std::min(a.rank(), b.rank())) {
    fail<ShapeError>("tensordot: cannot sum over {} axes of {} and {}", count, shape_text(graph_of(a)),
                     shape_text(graph_of(b)));
  }
  return tensordot(a, b, consecutive(-count, count), consecutive(0, count));
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& of_a, const Axes& of_b) {
  const UOp left = autocast(graph_of(a)), right = autocast(graph_of(b));
  require_same_dtype("tensordot", left, right);
  const std::vector<int> summed = checked_axes("tensordot", left, of_a), with = checked_axes("tensordot", right, of_b);
  if (summed.size() != with.size()) {
    fail<ShapeError>("tensordot: axes [{}] of {} don't pair up with axes [{}] of {}", support::join(of_a),
                     shape_text(left), support::join(of_b), shape_text(right));
  }
  const Labels first = consecutive(0, left.rank());
  Labels second = consecutive(left.rank(), right.rank());
  for (size_t i = 0; i < summed.size(); ++i) {
    const UOp &extent = left.shape()[summed[i]], &other = right.shape()[with[i]];
    if (extent != other && !equals(extent, 1) && !equals(other, 1)) {
      fail<ShapeError>("tensordot: axis {} of {} and axis {} of {} differ, {} != {}", summed[i], shape_text(left),
                       with[i], shape_text(right), to_string(extent), to_string(other));
    }
    second[with[i]] = summed[i];
  }
  return Product("tensordot", {{left, first}, {right, second}}, without(first + second, summed)).compute();
}

}  // namespace mind
