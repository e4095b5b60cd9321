// What an operator is given, and what it gives. Each file of operators/ has a table of them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "mind/error.h"
#include "onnx/graph.h"
#include "support/format.h"

namespace mind::onnx {

class Frame;

/// One node, with the values that it reads. Whatever is missing or of the wrong kind throws FormatError.
class Call {
 public:
  Call(const Node& node, Frame& frame) : node_(&node), frame_(&frame) {}

  const Node& node() const { return *node_; }
  Frame& frame() const { return *frame_; }
  int opset() const { return node_->opset; }
  int input_count() const { return static_cast<int>(node_->inputs.size()); }
  int output_count() const { return static_cast<int>(node_->outputs.size()); }
  bool has(int input) const { return !value(input).is_nothing(); }
  bool wants(int output) const { return output < output_count() && node_->outputs[output] != absent; }

  /// Whether it is an initializer that is not being trained.
  bool is_fixed(int input) const;

  const Value& value(int input) const;
  Tensor operator[](int input) const;
  /// Undefined if it is absent.
  Tensor optional(int input) const { return has(input) ? (*this)[input] : Tensor(); }
  std::vector<Tensor> tensors() const;
  std::vector<Value> values(int first = 0) const;

  // The elements of an input that decides a shape or a setting. If a small input of the model decides them, the plan
  // is specialised by its value; if data does, they are computed at once, and the model runs untraced.
  std::vector<Dim> read_dims(int input) const;
  std::vector<int64_t> read_integers(int input) const;
  int64_t read_integer(int input) const;
  std::vector<double> read_reals(int input) const;
  /// For an operator whose result has a shape that depends on this input's data, and which is about to read it.
  Tensor computed(int input) const;

  bool has_attribute(std::string_view name) const { return node_->attributes.contains(name); }
  /// Without `otherwise` it must be there.
  template <class T>
  T attribute(std::string_view name, std::optional<T> otherwise = {}) const {
    const auto found = node_->attributes.find(name);
    if (found == node_->attributes.end()) {
      if (!otherwise) refuse("it lacks the attribute '{}'", name);
      return *std::move(otherwise);
    }
    if (!std::holds_alternative<T>(found->second)) refuse("its attribute '{}' is of the wrong type", name);
    return std::get<T>(found->second);
  }
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const { return integer(name, otherwise ? 1 : 0) != 0; }
  double real(std::string_view name, std::optional<double> otherwise = {}) const;
  std::string text(std::string_view name, std::optional<std::string> otherwise = {}) const;
  std::vector<int64_t> integers(std::string_view name, std::vector<int64_t> otherwise = {}) const;
  DType dtype(std::string_view name, std::optional<DType> otherwise = {}) const;
  const Graph& graph(std::string_view name) const;
  /// The attribute `axis`, from 0 up.
  int axis(int rank, std::optional<int64_t> otherwise = {}) const {
    return checked_axis(integer("axis", otherwise), rank);
  }
  int checked_axis(int64_t axis, int rank) const;
  /// A list that older opsets give as an attribute, and newer ones as an input. Empty if there is neither.
  std::vector<int64_t> integers_or_input(std::string_view name, int input) const;

  /// The node that gave this input, if it is of this type. It looks through Identity.
  std::optional<Call> source(int input, std::string_view type) const;

  template <class... Arguments>
  [[noreturn]] void refuse(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) const {
    support::fail<FormatError>(pattern, arguments...);
  }

 private:
  Id id_of(int input) const { return input < input_count() ? node_->inputs[input] : absent; }

  const Node* node_;
  Frame* frame_;
};

/// In the node's order. Those at the end that the node doesn't want may be left out.
using Outputs = std::vector<Value>;

class Operator {
 public:
  /// Of the first input alone.
  using Unary = Tensor (*)(const Tensor&);
  using Single = Tensor (*)(const Call&);
  using General = Outputs (*)(const Call&);

  constexpr Operator(std::string_view type, Unary function) : type_(type), function_(function) {}
  constexpr Operator(std::string_view type, Single function) : type_(type), function_(function) {}
  constexpr Operator(std::string_view type, General function) : type_(type), function_(function) {}

  std::string_view type() const { return type_; }
  Outputs operator()(const Call& call) const;

 private:
  std::string_view type_;
  std::variant<Unary, Single, General> function_;
};

using Operators = std::span<const Operator>;

/// Null if MIND lacks it.
const Operator* find_operator(std::string_view type);

}  // namespace mind::onnx
