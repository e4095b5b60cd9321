#include "onnx/fold.h"

#include <algorithm>
#include <map>

#include "onnx/operators/slicing.h"

namespace mind::onnx {
namespace {

using Folded = std::optional<Known>;
using Item = std::optional<Dim>;
using Items = std::vector<Dim>;

const Known& operand(const Call& call, int input) { return *call.value(input).known(); }

bool are_numbers(const Dim& a, const Dim& b) { return !a.is_symbolic() && !b.is_symbolic(); }

Item is_less(const Dim& a, const Dim& b) {
  if (a.max() < b.min() || (a.is_symbolic() && b.is_symbolic() && (b - a).min() > 0)) return 1;
  if (a.min() >= b.max() || (a.is_symbolic() && b.is_symbolic() && (a - b).min() >= 0)) return 0;
  return std::nullopt;
}

Item negated(const Item& truth) { return truth ? Item(1 - *truth) : truth; }

Item is_greater(const Dim& a, const Dim& b) { return is_less(b, a); }
Item is_at_most(const Dim& a, const Dim& b) { return negated(is_less(b, a)); }
Item is_at_least(const Dim& a, const Dim& b) { return negated(is_less(a, b)); }

Item is_equal(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  return is_less(a, b) == Dim(1) || is_less(b, a) == Dim(1) ? Item(0) : std::nullopt;
}

Item least(const Dim& a, const Dim& b) { return is_less(b, a) == Dim(0) ? a : is_less(a, b) == Dim(0) ? b : Item(); }
Item greatest(const Dim& a, const Dim& b) { return is_less(a, b) == Dim(0) ? a : is_less(b, a) == Dim(0) ? b : Item(); }

Item sum_of(const Dim& a, const Dim& b) { return a + b; }
Item difference_of(const Dim& a, const Dim& b) { return a - b; }
Item product_of(const Dim& a, const Dim& b) { return a * b; }
Item remainder_of(const Dim& a, const Dim& b) { return a.min() >= 0 && b.min() > 0 ? a % b : Item(); }

/// ONNX rounds towards zero, and a Dim down.
Item quotient_of(const Dim& a, const Dim& b) {
  if (a.min() >= 0 && b.min() > 0) return a / b;
  return are_numbers(a, b) && b != 0 && b != -1 ? Item(a.value() / b.value()) : std::nullopt;
}

/// Combines the inputs in turn, which broadcast.
template <Item (*function)(const Dim&, const Dim&)>
Folded combined(const Call& call) {
  Known result = operand(call, 0);
  for (int input = 1; input < call.input_count(); ++input) {
    const Items left = std::exchange(result.items, {}), &right = operand(call, input).items;
    if (left.size() != right.size() && left.size() != 1 && right.size() != 1) return std::nullopt;
    for (size_t i = 0; i < (left.size() == 1 ? right.size() : left.size()); ++i) {
      const Item item = function(left[i % left.size()], right[i % right.size()]);
      if (!item) return std::nullopt;
      result.items.push_back(*item);
    }
    result.is_scalar = result.is_scalar && operand(call, input).is_scalar;
  }
  return result;
}

template <Item (*function)(const Dim&, const Dim&)>
Folded compared(const Call& call) {
  Folded result = combined<function>(call);
  if (result) result->dtype = bool_;
  return result;
}

Folded mapped(const Call& call, Item (*function)(const Dim&), std::optional<DType> dtype = {}) {
  Known result = operand(call, 0);
  for (Dim& item : result.items) {
    const Item changed = function(item);
    if (!changed) return std::nullopt;
    item = *changed;
  }
  result.dtype = dtype.value_or(result.dtype);
  return result;
}

Folded fold_cast(const Call& call) {
  const DType dtype = call.dtype("to");
  if (dtype == bool_) return mapped(call, [](const Dim& a) { return negated(is_equal(a, 0)); }, bool_);
  return dtype == i64 || dtype == i32 ? mapped(call, [](const Dim& a) { return Item(a); }, dtype) : std::nullopt;
}

Folded fold_where(const Call& call) {
  Known result{{}, true, operand(call, 1).dtype};
  size_t size = 1;
  for (int input = 0; input < 3; ++input) {
    const size_t own = operand(call, input).items.size();
    if (own != 1 && size != 1 && own != size) return std::nullopt;
    if (own != 1) size = own;
    result.is_scalar = result.is_scalar && operand(call, input).is_scalar;
  }
  const auto at = [&](int input, size_t i) {
    return operand(call, input).items[i % operand(call, input).items.size()];
  };
  for (size_t i = 0; i < size; ++i) result.items.push_back(at(at(0, i) == 0 ? 2 : 1, i));
  return result;
}

Folded fold_gather(const Call& call) {
  const Known &data = operand(call, 0), &indices = operand(call, 1);
  const auto size = std::ssize(data.items);
  if (data.is_scalar) return std::nullopt;
  call.axis(1, 0);
  Known result{{}, indices.is_scalar, data.dtype};
  for (const Dim& index : indices.items) {
    if (index.is_symbolic() || index.value() < -size || index.value() >= size) return std::nullopt;
    result.items.push_back(data.items[(index.value() + size) % size]);
  }
  return result;
}

Folded fold_slice(const Call& call) {
  const Known& data = operand(call, 0);
  if (data.is_scalar) return std::nullopt;
  const std::vector<Cut> cuts = cuts_of(call, {data.items.size()});
  if (cuts.size() != 1 || !are_numbers(cuts[0].start, cuts[0].stop)) return std::nullopt;
  const auto& [axis, is_reversed, start, stop, step] = cuts[0];
  Known result{{}, false, data.dtype};
  for (int64_t i = start.value(); i < stop.value(); i += step) {
    result.items.push_back(data.items[is_reversed ? data.items.size() - 1 - i : i]);
  }
  return result;
}

Folded fold_concat(const Call& call) {
  Known result{{}, false, operand(call, 0).dtype};
  for (int input = 0; input < call.input_count(); ++input) {
    if (operand(call, input).is_scalar) return std::nullopt;
    std::ranges::copy(operand(call, input).items, std::back_inserter(result.items));
  }
  call.axis(1);
  return result;
}

bool is_only_axis(const std::vector<int64_t>& axes) { return axes.size() == 1 && (axes[0] == 0 || axes[0] == -1); }

Folded fold_unsqueeze(const Call& call) {
  const Known& data = operand(call, 0);
  if (!data.is_scalar || !is_only_axis(call.integers_or_input("axes", 1))) return std::nullopt;
  return Known{data.items, false, data.dtype};
}

Folded fold_squeeze(const Call& call) {
  const Known& data = operand(call, 0);
  const std::vector<int64_t> axes = call.integers_or_input("axes", 1);
  if (data.is_scalar || data.items.size() != 1 || !(axes.empty() || is_only_axis(axes))) return std::nullopt;
  return Known{data.items, true, data.dtype};
}

Folded fold_reshape(const Call& call) {
  const Known& data = operand(call, 0);
  const Items& shape = operand(call, 1).items;
  if (shape.empty() ? data.items.size() != 1 : shape != Items{-1} && shape != Items{data.items.size()}) return {};
  return Known{data.items, shape.empty(), data.dtype};
}

/// `item`, as often as a shape of at most one axis says.
Folded repeated(const Known& item, const Items& shape) {
  if (item.items.size() != 1 || shape.size() > 1) return std::nullopt;
  if (shape.empty()) return item;
  if (shape[0].is_symbolic() || shape[0].value() < 0 || shape[0].value() > most_host_elements) return std::nullopt;
  return Known{Items(shape[0].value(), item.items[0]), false, item.dtype};
}

Folded fold_constant_of_shape(const Call& call) {
  const Value fill = call.attribute<Value>("value", Value());
  if (fill.known() == nullptr) return std::nullopt;
  return repeated({fill.known()->items, true, fill.known()->dtype}, operand(call, 0).items);
}

Folded fold_product(const Call& call) {
  const Known& data = operand(call, 0);
  const std::vector<int64_t> axes = call.integers_or_input("axes", 1);
  if (data.is_scalar || (axes.empty() ? call.flag("noop_with_empty_axes") : !is_only_axis(axes))) return std::nullopt;
  Dim product = 1;
  for (const Dim& item : data.items) product = product * item;
  return Known{{product}, !call.flag("keepdims", true), data.dtype};
}

struct Folding {
  /// How many inputs it needs. Those that it has must all be known.
  int inputs;
  Folded (*function)(const Call&);
};

const std::map<std::string_view, Folding>& foldings() {
  static const std::map<std::string_view, Folding> all{
      {"Add", {2, combined<sum_of>}},
      {"Sub", {2, combined<difference_of>}},
      {"Mul", {2, combined<product_of>}},
      {"Div", {2, combined<quotient_of>}},
      {"Mod", {2, combined<remainder_of>}},
      {"Min", {1, combined<least>}},
      {"Max", {1, combined<greatest>}},
      {"And", {2, combined<least>}},
      {"Or", {2, combined<greatest>}},
      {"Equal", {2, compared<is_equal>}},
      {"Less", {2, compared<is_less>}},
      {"Greater", {2, compared<is_greater>}},
      {"LessOrEqual", {2, compared<is_at_most>}},
      {"GreaterOrEqual", {2, compared<is_at_least>}},
      {"Not", {1, [](const Call& call) { return mapped(call, [](const Dim& a) { return is_equal(a, 0); }); }}},
      {"Neg", {1, [](const Call& call) { return mapped(call, [](const Dim& a) { return Item(-a); }); }}},
      {"Abs", {1, [](const Call& call) { return mapped(call, [](const Dim& a) { return greatest(a, -a); }); }}},
      {"Expand", {2, [](const Call& call) { return repeated(operand(call, 0), operand(call, 1).items); }}},
      {"Cast", {1, fold_cast}},
      {"Where", {3, fold_where}},
      {"Gather", {2, fold_gather}},
      {"Slice", {1, fold_slice}},
      {"Concat", {1, fold_concat}},
      {"Unsqueeze", {1, fold_unsqueeze}},
      {"Squeeze", {1, fold_squeeze}},
      {"Reshape", {2, fold_reshape}},
      {"ConstantOfShape", {1, fold_constant_of_shape}},
      {"ReduceProd", {1, fold_product}},
  };
  return all;
}

/// A tensor would wrap around.
bool fits_its_type(const Known& known) {
  const auto fits = [&](const Dim& item) {
    if (known.dtype == bool_) return item == 0 || item == 1;
    return known.dtype == i64 || (item.min() >= INT32_MIN && item.max() <= INT32_MAX);
  };
  return std::ssize(known.items) <= most_host_elements && std::ranges::all_of(known.items, fits);
}

}  // namespace

std::optional<Known> fold(const Call& call) {
  const auto found = foldings().find(call.node().type);
  if (found == foldings().end()) return std::nullopt;
  for (int input = 0; input < std::max(call.input_count(), found->second.inputs); ++input) {
    const bool may_be_absent = call.node().type == "Slice" && input > 2;
    if (call.value(input).known() == nullptr && (call.has(input) || !may_be_absent)) return std::nullopt;
  }
  try {
    const Folded known = found->second.function(call);
    return known && fits_its_type(*known) ? known : std::nullopt;
  } catch (const ShapeError&) {  // the arithmetic of Dims doesn't wrap
    return std::nullopt;
  }
}

}  // namespace mind::onnx
