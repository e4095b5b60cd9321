// Small ONNX models, written in a test.
#pragma once

#include <schema.pb.h>

#include <map>
#include <string>
#include <vector>

#include "mind/mind.h"

namespace models {

using Names = std::vector<std::string>;
class Graph;

struct Attribute {
  Attribute(int integer);
  Attribute(double real);
  Attribute(const char* text);
  Attribute(std::initializer_list<int64_t> integers);
  Attribute(const std::vector<float>& reals);
  Attribute(const Names& texts);
  Attribute(const mind::Tensor& tensor);
  Attribute(const Graph& graph);
  /// Within a function: the call's attribute of this name.
  static Attribute of_call(const std::string& name);

  mind::proto::Attribute message;
};
using Attributes = std::map<std::string, Attribute>;

/// Each call adds to the graph, and returns it.
class Graph {
 public:
  Graph& input(const std::string& name, const std::vector<mind::AxisSpec>& shape = {}, mind::DType dtype = mind::f32);
  Graph& constant(const std::string& name, const mind::Tensor& value);
  /// A type with a dot is of the domain before that.
  Graph& node(const std::string& type, const Names& inputs, const Names& outputs, const Attributes& attributes = {});
  Graph& output(const std::string& name, mind::DType dtype = mind::f32);

  mind::proto::Model model(int opset = 21) const;
  mind::TensorProgram load(int opset = 21, const mind::LoadOnnxOptions& options = {}) const;
  /// As the body of the function `local.NAME`.
  mind::proto::Function function(const std::string& name, const Attributes& defaults = {}) const;

  mind::proto::Graph message;
};

/// Through a file.
mind::TensorProgram load(const mind::proto::Model& model, const mind::LoadOnnxOptions& options = {});

}  // namespace models
