#include "onnx/builder.h"

#include "onnx/types.h"
#include "support/file.h"

namespace models {
namespace {

void fill_tensor(mind::proto::Tensor& message, const mind::Tensor& value) {
  message.set_data_type(mind::onnx::code_of(value.dtype()));
  for (const mind::Dim& extent : value.shape()) message.add_dims(extent.value());
  const std::vector<std::byte> bytes = to_bytes(value);
  message.set_raw_data(bytes.data(), bytes.size());
}

mind::proto::Type::OfTensor& declare(mind::proto::ValueInfo& value, const std::string& name, mind::DType dtype) {
  value.set_name(name);
  mind::proto::Type::OfTensor& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(mind::onnx::code_of(dtype));
  return type;
}

void fill_attributes(google::protobuf::RepeatedPtrField<mind::proto::Attribute>& list, const Attributes& attributes) {
  for (const auto& [name, attribute] : attributes) (*list.Add() = attribute.message).set_name(name);
}

}  // namespace

Attribute::Attribute(int integer) { message.set_i(integer); }
Attribute::Attribute(double real) { message.set_f(static_cast<float>(real)); }
Attribute::Attribute(const char* text) { message.set_s(text); }
Attribute::Attribute(std::initializer_list<int64_t> integers) {
  message.set_type(7);
  for (const int64_t integer : integers) message.add_ints(integer);
}
Attribute::Attribute(const std::vector<float>& reals) { message.mutable_floats()->Add(reals.begin(), reals.end()); }
Attribute::Attribute(const Names& texts) { message.mutable_strings()->Add(texts.begin(), texts.end()); }
Attribute::Attribute(const mind::Tensor& tensor) { fill_tensor(*message.mutable_t(), tensor); }
Attribute::Attribute(const Graph& graph) { *message.mutable_g() = graph.message; }

Attribute Attribute::of_call(const std::string& name) {
  Attribute attribute(0);
  attribute.message.clear_i();
  attribute.message.set_ref_attr_name(name);
  return attribute;
}

Graph& Graph::input(const std::string& name, const std::vector<mind::AxisSpec>& shape, mind::DType dtype) {
  mind::proto::Type::Shape& axes = *declare(*message.add_input(), name, dtype).mutable_shape();
  for (const mind::AxisSpec& axis : shape) {
    axis.is_dynamic() ? axes.add_dim()->set_dim_param(axis.name) : axes.add_dim()->set_dim_value(axis.extent);
  }
  return *this;
}

Graph& Graph::constant(const std::string& name, const mind::Tensor& value) {
  mind::proto::Tensor& tensor = *message.add_initializer();
  tensor.set_name(name);
  fill_tensor(tensor, value);
  return *this;
}

Graph& Graph::node(const std::string& type, const Names& inputs, const Names& outputs, const Attributes& attributes) {
  mind::proto::Node& node = *message.add_node();
  const size_t dot = type.rfind('.');
  if (dot != std::string::npos) node.set_domain(type.substr(0, dot));
  node.set_op_type(type.substr(dot + 1));
  node.mutable_input()->Add(inputs.begin(), inputs.end());
  node.mutable_output()->Add(outputs.begin(), outputs.end());
  fill_attributes(*node.mutable_attribute(), attributes);
  return *this;
}

Graph& Graph::output(const std::string& name, mind::DType dtype) {
  declare(*message.add_output(), name, dtype);
  return *this;
}

mind::proto::Model Graph::model(int opset) const {
  mind::proto::Model model;
  model.add_opset_import()->set_version(opset);
  *model.mutable_graph() = message;
  return model;
}

mind::TensorProgram Graph::load(int opset, const mind::LoadOnnxOptions& options) const {
  return models::load(model(opset), options);
}

mind::proto::Function Graph::function(const std::string& name, const Attributes& defaults) const {
  mind::proto::Function function;
  function.set_domain("local");
  function.set_name(name);
  for (const auto& input : message.input()) function.add_input(input.name());
  for (const auto& output : message.output()) function.add_output(output.name());
  *function.mutable_node() = message.node();
  fill_attributes(*function.mutable_default_attribute(), defaults);
  return function;
}

mind::TensorProgram load(const mind::proto::Model& model, const mind::LoadOnnxOptions& options) {
  const mind::support::TemporaryDirectory folder;
  mind::support::write_file(folder.path() / "model.onnx", model.SerializeAsString());
  return load_onnx(folder.path() / "model.onnx", options);
}

}  // namespace models
