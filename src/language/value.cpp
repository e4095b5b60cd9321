#include "language/value.h"

#include "mind/elementwise.h"
#include "mind/error.h"
#include "support/format.h"

namespace mind::language {
namespace {

constexpr size_t most_list_items = 1 << 22, deepest_list = 32;

void append_numbers(const Value& value, const std::vector<int64_t>& shape, size_t axis, std::vector<Scalar>& numbers) {
  const Items* items = value.as<Items>();
  if ((items != nullptr ? std::ssize(**items) : -1) != (axis < shape.size() ? shape[axis] : -1)) {
    support::fail<ShapeError>("tensor: its rows differ in length or in depth; the first ones make it [{}]",
                              support::join(shape));
  }
  if (items == nullptr) return numbers.push_back(convert<Scalar>(value));
  for (const Value& item : **items) append_numbers(item, shape, axis + 1, numbers);
}

template <class Element>
Tensor tensor_of(const std::vector<Scalar>& numbers, const Shape& shape) {
  std::vector<Element> elements;
  for (const Scalar& number : numbers) elements.push_back(number.as<Element>());
  return tensor(elements, shape);
}

template <class T>
const T& exactly(const Value& value, const char* wanted) {
  if (const T* held = value.as<T>()) return *held;
  throw WrongKind{wanted};
}

/// One stands for a list of one.
template <class T>
std::vector<T> each_of(const Value& value, const char* wanted) try {
  std::vector<T> all;
  for (const Value& item : value.as<Items>() ? **value.as<Items>() : std::vector{value})
    all.push_back(convert<T>(item));
  return all;
} catch (const WrongKind&) {
  throw WrongKind{wanted};
}

}  // namespace

Items::Items(std::vector<Value> values) {
  for (const Value& value : values) {
    const Items* inner = value.as<Items>();
    size_ += 1 + (inner != nullptr ? inner->size_ : 0);
    depth_ = std::max(depth_, inner != nullptr ? inner->depth_ + 1 : 0);
    holds_unknown_ |= !value.is_known();
  }
  if (size_ > most_list_items || depth_ > deepest_list)
    support::fail<LimitError>("a list may hold {} values, {} deep", most_list_items, deepest_list);
  values_ = std::make_shared<std::vector<Value>>(std::move(values));
}

Value list_of(const std::vector<Tensor>& tensors) {
  std::vector<Value> values;
  for (const Tensor& each : tensors) values.push_back({each});
  return {Items(std::move(values))};
}

void append_tensors(const Value& value, std::vector<Tensor>& tensors) {
  if (const Items* items = value.as<Items>()) {
    for (const Value& item : **items) append_tensors(item, tensors);
  } else if (value.as<Tensor>() || value.is_number()) {
    tensors.push_back(convert<Tensor>(value));
  } else if (!value.as<Nothing>()) {
    support::fail<DTypeError>("{} cannot be a value when the program runs", describe(value));
  }
}

Value with_tensors(const Value& like, std::span<const Tensor>& tensors) {
  if (like.as<Nothing>()) return like;
  if (!like.as<Items>()) return {std::exchange(tensors, tensors.subspan(1)).front()};
  std::vector<Value> values;
  for (const Value& item : **like.as<Items>()) values.push_back(with_tensors(item, tensors));
  return {Items(std::move(values))};
}

std::string type_text(DType dtype, const Shape& shape) {
  if (shape.empty()) return printed(dtype);
  const auto extent = [](const Dim& dim) { return dim.is_symbolic() ? "?" : printed(dim); };
  return support::text("Tensor<{}, {}>", printed(dtype), support::join(shape, ", ", extent));
}

std::string describe(const Value& value) {
  if (const Tensor* held = value.as<Tensor>())
    return held->rank() == 0 ? "a scalar tensor of " + printed(held->dtype()) : type_text(held->dtype(), held->shape());
  if (const Items* items = value.as<Items>()) return support::text("a list of {}", (*items)->size());
  if (const Dim* whole = value.as<Dim>()) return whole->is_symbolic() ? "a dynamic extent" : "a whole number";
  if (value.is_number()) return value.as<bool>() ? "a bool" : "a real number";
  return value.as<std::string>()    ? "a string"
         : value.as<DType>()        ? "a dtype"
         : value.as<KernelOutput>() ? "a kernel's output"
                                    : "nothing";
}

Tensor tensor_literal(const Value& value, std::optional<DType> dtype) {
  std::vector<int64_t> shape;
  for (const Value* first = &value; first != nullptr && first->as<Items>();) {
    const std::vector<Value>& items = **first->as<Items>();
    shape.push_back(std::ssize(items));
    first = items.empty() ? nullptr : items.data();
  }
  std::vector<Scalar> numbers;
  append_numbers(value, shape, 0, numbers);
  DType kind = numbers.empty() ? f64 : bool_;
  for (const Scalar& number : numbers) kind = std::max(kind, number.dtype());
  const DType wanted = dtype.value_or(kind == f64 ? f32 : kind);
  if (shape.empty()) return full({}, numbers[0], wanted);
  const Tensor wide = wanted == f64                        ? tensor_of<double>(numbers, shape)
                      : wanted == bool_                    ? tensor_of<bool>(numbers, shape)
                      : is_floating(wanted) || kind == f64 ? tensor_of<float>(numbers, shape)
                                                           : tensor_of<int64_t>(numbers, shape);
  return wide.dtype() == wanted ? wide : wide.cast(wanted);
}

template <>
Value convert(const Value& value) {
  return value;
}
template <>
bool convert(const Value& value) {
  return exactly<bool>(value, "true or false");
}
template <>
Dim convert(const Value& value) {
  return exactly<Dim>(value, "a whole number");
}
template <>
DType convert(const Value& value) {
  return exactly<DType>(value, "a dtype, such as f32");
}
template <>
std::string convert(const Value& value) {
  return exactly<std::string>(value, "a string");
}

template <>
int64_t convert(const Value& value) {
  if (convert<Dim>(value).is_symbolic()) throw WrongKind{"a constant"};
  return convert<Dim>(value).value();
}

template <>
int convert(const Value& value) {
  if (!std::in_range<int>(convert<int64_t>(value))) throw WrongKind{"a number of 32 bits"};
  return static_cast<int>(convert<int64_t>(value));
}

template <>
Scalar convert(const Value& value) {
  if (value.as<Dim>()) return convert<int64_t>(value);
  return value.as<bool>() ? Scalar(*value.as<bool>())
                          : exactly<double>(value, "a number that is known before the program runs");
}

template <>
double convert(const Value& value) {
  return convert<Scalar>(value).as<double>();
}

template <>
Tensor convert(const Value& value) {
  if (const Dim* whole = value.as<Dim>(); whole != nullptr && whole->is_symbolic()) return zeros({}, i64) + *whole;
  return value.is_number() ? tensor_literal(value) : exactly<Tensor>(value, "a tensor");
}

template <>
Operand convert(const Value& value) {
  if (const Dim* whole = value.as<Dim>(); whole != nullptr && whole->is_symbolic()) return *whole;
  return value.is_number() ? Operand(convert<Scalar>(value)) : exactly<Tensor>(value, "a tensor or a number");
}

template <>
Shape convert(const Value& value) {
  return each_of<Dim>(value, "a list of extents");
}
template <>
Axes convert(const Value& value) {
  return each_of<int>(value, "a constant whole number, or a list of them");
}
template <>
std::vector<Tensor> convert(const Value& value) {
  return each_of<Tensor>(value, "a list of tensors");
}
template <>
std::vector<Axes> convert(const Value& value) {
  return each_of<Axes>(value, "a list of pairs");
}
template <>
Items convert(const Value& value) {
  return exactly<Items>(value, "a list");
}

}  // namespace mind::language
