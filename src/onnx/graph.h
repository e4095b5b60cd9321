// A model as it is run: functions inlined, nodes in order, and names resolved to numbers.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "mind/onnx.h"
#include "onnx/value.h"

namespace mind::proto {
class Model;
}

namespace mind::onnx {

class Operator;
struct Graph;

/// Numbers a value among all those of a model, whichever graph it is in.
using Id = int;
/// In place of an optional input or output.
inline constexpr Id absent = -1;

/// Of graphs and calls of functions, within each other.
inline constexpr int most_nesting = 64;

using Attribute = std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               std::vector<std::string>, Value, std::shared_ptr<const Graph>>;

struct Node {
  std::string type, name;
  const Operator* definition = nullptr;
  int opset = 0;
  std::vector<Id> inputs, outputs;
  /// What its graphs use of the graphs around them.
  std::vector<Id> captures;
  std::map<std::string, Attribute, std::less<>> attributes;
};

struct Graph {
  std::vector<Id> inputs, outputs;
  /// Each follows those that it reads.
  std::vector<const Node*> nodes;
};

struct Model {
  /// Where a value comes from. An input of the main graph has none of these.
  struct Origin {
    /// The node that gives it, or whose graph it is an input of.
    const Node* node = nullptr;
    bool is_output = false;
    Value initializer = {};
  };

  Graph main;
  std::vector<std::unique_ptr<Node>> nodes;
  /// By Id.
  std::vector<Origin> origins;
  std::vector<TensorSpec> inputs, outputs;
  std::map<std::string, Tensor> weights;
};

/// Frees the initializers of `file` as it copies them. Throws FormatError.
Model resolve(proto::Model& file, const std::filesystem::path& origin, const LoadOnnxOptions& options);

}  // namespace mind::onnx
