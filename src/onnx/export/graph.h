// An ONNX graph while it is built. Equal nodes are one node, and those that no output needs are never written, so a
// translation may make nodes that it turns out not to want.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "mind/tensor.h"
#include "uop/uop.h"

namespace mind::onnx::exporting {

using uop::Op;
using uop::UOp;
using uop::UOps;
using Integers = std::vector<int64_t>;

inline constexpr int64_t opset = 20, ir_version = 9;

/// An output of a node, or by default an omitted input.
struct Value {
  int node = -1, slot = 0;
  DType dtype = f32;
  UOps shape = {};

  explicit operator bool() const { return node >= 0; }
  int rank() const { return static_cast<int>(shape.size()); }
};
using Values = std::vector<Value>;

using Attributes = std::map<std::string, std::variant<int64_t, float, std::string, Integers>>;

/// A branch of an If, or the step of a Scan. Its nodes are those that nothing else needs.
struct Body {
  std::string attribute;
  Values inputs, outputs;
};

struct Node {
  enum Kind : uint8_t { operation, argument, weight, constant } kind;
  /// Of the operator, of the model's input, or of the weight.
  std::string name = {};
  Values inputs = {};
  Attributes attributes = {};
  std::vector<Body> bodies = {};
  /// A value with the same elements in another shape, if one is known.
  Value reshaped = {};
  Tensor data = {};
  std::vector<uop::Bits> elements = {};
};

/// Whether ONNX Runtime computes the operator in this type, on a CPU.
bool has_kernel(std::string_view op, DType dtype);

class Graph {
 public:
  /// Each comes after its inputs, and after the outputs of its bodies.
  const std::deque<Node>& nodes() const { return nodes_; }
  Node& producer(const Value& value) { return nodes_[value.node]; }
  bool comes_from(const Value& value, std::string_view op) const;

  /// Always a new node.
  Value add(Node node, DType dtype, UOps shape);
  Value constant(DType dtype, std::vector<uop::Bits> elements, UOps shape);
  Value list(const Integers& numbers);

  /// The operator on the type of its data, which is widened where there is no kernel for it. The result has that type
  /// again, unless it is of type `result`.
  Value apply(const std::string& op, Values inputs, UOps shape, Attributes attributes = {},
              std::optional<DType> result = {});
  /// As ONNX's Cast, which leaves floats beyond an integer's range undefined.
  Value cast(const Value& x, DType dtype);

 private:
  Value operation(const std::string& op, Values inputs, DType dtype, UOps shape, Attributes attributes);

  std::deque<Node> nodes_;
  std::map<std::tuple<std::string, Integers, Attributes>, int> operations_;
  std::map<std::tuple<DType, std::vector<uop::Bits>, Integers>, int> constants_;
};

}  // namespace mind::onnx::exporting
