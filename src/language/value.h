// What an expression gives while a program is lowered. Only tensors are left when it runs.
#pragma once

#include <memory>
#include <span>
#include <variant>

#include "mind/kernel.h"
#include "mind/operand.h"
#include "mind/tensor.h"
#include "support/public_types.h"

namespace mind::language {

using support::is_floating;
using support::printed;

struct Value;

/// `none`, and what a statement gives.
struct Nothing {};
/// What follows from a fault, or from a file that may not be read. Whatever is made of it is unknown too.
struct Unknown {};

class Items {
 public:
  /// Throws LimitError for a list that is too large or too deep.
  explicit Items(std::vector<Value> values);
  const std::vector<Value>& operator*() const { return *values_; }
  const std::vector<Value>* operator->() const { return values_.get(); }
  bool holds_unknown() const { return holds_unknown_; }

 private:
  std::shared_ptr<const std::vector<Value>> values_;
  /// With all that is in the lists within.
  size_t size_ = 0, depth_ = 1;
  bool holds_unknown_ = false;
};

/// A whole number is a Dim, and so may be dynamic.
struct Value {
  std::variant<Nothing, Unknown, bool, Dim, double, std::string, DType, Tensor, Items, KernelOutput> held;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&held);
  }
  bool is_known() const { return !as<Unknown>() && !(as<Items>() && as<Items>()->holds_unknown()); }
  bool is_number() const { return as<bool>() || as<Dim>() || as<double>(); }
};

Value list_of(const std::vector<Tensor>& tensors);
/// The tensors of a value, in order. A number becomes one.
void append_tensors(const Value& value, std::vector<Tensor>& tensors);
/// `like`, with its tensors and numbers taken from the front of `tensors`.
Value with_tensors(const Value& like, std::span<const Tensor>& tensors);

/// As a program would write it: `Tensor<f32, ?, 10>`.
std::string type_text(DType dtype, const Shape& shape);
/// A tensor's type, or the likes of `a string`.
std::string describe(const Value& value);

/// From a number, or from nested lists of them. Throws ShapeError if those are ragged.
Tensor tensor_literal(const Value& value, std::optional<DType> dtype = {});

/// Thrown by `convert`.
struct WrongKind {
  const char* wanted;
};

/// For each type that an operation may take.
template <class T>
T convert(const Value& value);
template <>
Value convert(const Value& value);
template <>
bool convert(const Value& value);
template <>
Dim convert(const Value& value);
template <>
DType convert(const Value& value);
template <>
std::string convert(const Value& value);
template <>
int64_t convert(const Value& value);
template <>
int convert(const Value& value);
template <>
Scalar convert(const Value& value);
template <>
double convert(const Value& value);
template <>
Tensor convert(const Value& value);
template <>
Operand convert(const Value& value);
template <>
Shape convert(const Value& value);
template <>
Axes convert(const Value& value);
template <>
std::vector<Tensor> convert(const Value& value);
template <>
std::vector<Axes> convert(const Value& value);
template <>
Items convert(const Value& value);

}  // namespace mind::language
