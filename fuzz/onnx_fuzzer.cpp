// An ONNX model, which is loaded and traced, or a file of one tensor. Each input is tried as both.
#include "mind/inspect.h"
#include "onnx/builder.h"
#include "onnx_mutator.h"
#include "target.h"

namespace fuzz {
namespace {

using namespace mind;
using models::Graph;

void parse_onnx(std::string_view input) {
  [[maybe_unused]] static const std::filesystem::path external = as_file("data", std::string(64, '\1'));
  const std::filesystem::path path = as_file("model.onnx", input);
  try {
    return read_all(load_onnx_tensor(path));
  } catch (const Error&) {
    (void)check_program(load_onnx(path));
  }
}

Graph operation(const std::string& type, const std::vector<std::vector<AxisSpec>>& inputs,
                const models::Attributes& attributes = {}) {
  Graph graph;
  models::Names names;
  for (const auto& shape : inputs) graph.input(names.emplace_back(1, static_cast<char>('a' + names.size())), shape);
  return graph.node(type, names, {"y"}, attributes).output("y");
}

/// The mutator puts any other operator in the place of these.
std::vector<Graph> single_operations() {
  return {operation("Relu", {{"batch", 3}}),
          operation("Gemm", {{2, 3}, {4, 3}, {4}}, {{"transB", 1}, {"alpha", 0.5}}),
          operation("Einsum", {{2, 3}, {3, 4}}, {{"equation", "ij,jk->ik"}}),
          operation("Conv", {{1, 2, 5, 5}, {4, 2, 3, 3}}, {{"pads", {1, 1, 1, 1}}, {"strides", {2, 1}}}),
          operation("MaxPool", {{1, 2, 5, 5}}, {{"kernel_shape", {2, 2}}, {"auto_pad", "SAME_UPPER"}}),
          operation("Attention", {{1, 2, 3, 4}, {1, 2, 3, 4}, {1, 2, 3, 4}}, {{"is_causal", 1}}),
          operation("LSTM", {{2, 1, 3}, {1, 8, 3}, {1, 8, 2}}, {{"hidden_size", 2}})};
}

Graph shape_arithmetic() {
  Graph graph;
  graph.input("x", {"batch", 4}).constant("one", tensor({1})).constant("two", tensor({2})).constant("i", tensor(1));
  graph.node("Shape", {"x"}, {"s"}).node("Slice", {"s", "one", "two"}, {"t"}).node("Div", {"t", "two"}, {"u"});
  graph.node("Gather", {"s", "i"}, {"g"}).node("Less", {"g", "u"}, {"l"}).node("Where", {"l", "u", "two"}, {"w"});
  graph.node("Neg", {"one"}, {"n"}).node("Concat", {"n", "w"}, {"shape"}, {{"axis", 0}});
  return graph.node("Reshape", {"x", "shape"}, {"y"}).output("y");
}

/// A layer norm and attention, as they are raised.
Graph spelled_out() {
  Graph graph;
  graph.input("x", {1, 4, 4})
      .constant("last", tensor({-1}))
      .constant("two", tensor(2.0))
      .constant("low", tensor(-1e38));
  graph.node("ReduceMean", {"x", "last"}, {"m"}).node("Sub", {"x", "m"}, {"d"}).node("Pow", {"d", "two"}, {"p"});
  graph.node("ReduceMean", {"p", "last"}, {"v"}).node("Add", {"v", "two"}, {"e"}).node("Sqrt", {"e"}, {"r"});
  graph.node("Div", {"d", "r"}, {"q"}).node("MatMul", {"q", "x"}, {"s"}).node("Mul", {"s", "two"}, {"t"});
  graph.node("Add", {"t", "x"}, {"b"}).node("IsNaN", {"x"}, {"n"}).node("Where", {"n", "low", "b"}, {"w"});
  graph.node("Cast", {"w"}, {"c"}, {{"to", 1}}).node("Softmax", {"c"}, {"o"}).node("Identity", {"o"}, {"i"});
  return graph.node("MatMul", {"i", "x"}, {"y"}).output("y");
}

std::vector<Graph> control_flow() {
  const Graph branch = Graph().node("Neg", {"x"}, {"b"}).output("b");
  const Graph step = Graph().input("i").input("go").input("s").node("Add", {"s", "x"}, {"t"}).output("go").output("t");
  const Graph item = Graph().input("s").node("Abs", {"s"}, {"t"}).output("t");
  const auto start = [] {
    return Graph().input("x", {2, 3}).input("c", {}, bool_).constant("n", tensor(2)).output("y");
  };
  return {start().node("If", {"c"}, {"y"}, {{"then_branch", branch}, {"else_branch", branch}}),
          start().node("Loop", {"n", "", "x"}, {"y"}, {{"body", step}}),
          start().node("Scan", {"x"}, {"y"}, {{"body", item}, {"num_scan_inputs", 1}}),
          start()
              .node("SplitToSequence", {"x"}, {"parts"})
              .node("SequenceMap", {"parts"}, {"mapped"}, {{"body", item}})
              .node("ConcatFromSequence", {"mapped"}, {"y"}, {{"axis", 0}})};
}

proto::Model with_function() {
  proto::Model model = operation("local.f", {{2}}, {{"slope", 0.5}}).model();
  *model.add_functions() = operation("local.g", {{}}, {{"rate", models::Attribute::of_call("slope")}}).function("f");
  *model.add_functions() =
      operation("Elu", {{}}, {{"alpha", models::Attribute::of_call("rate")}}).function("g", {{"rate", 2.0}});
  return model;
}

proto::Model with_sparse_and_external_weights() {
  proto::Model model = Graph().constant("e", sample(f32)).node("Add", {"e", "s"}, {"y"}).output("y").model();
  proto::Tensor& external = *model.mutable_graph()->mutable_initializer(0);
  external.clear_raw_data();
  external.set_data_location(1);
  for (const auto& [key, value] : {std::pair("location", "data"), {"offset", "8"}, {"length", "24"}}) {
    proto::Tensor::Entry& entry = *external.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  proto::SparseTensor& sparse = *model.mutable_graph()->add_sparse_initializer();
  for (const int extent : {2, 3}) sparse.add_dims(extent);
  *sparse.mutable_values() = Graph().constant("s", tensor({7.0})).message.initializer(0);
  *sparse.mutable_indices() = models::Attribute(tensor({{1, 2}})).message.t();
  return model;
}

Strings onnx_seeds() {
  Strings seeds = {with_function().SerializeAsString(), with_sparse_and_external_weights().SerializeAsString(),
                   models::Attribute(sample(f16)).message.t().SerializeAsString()};
  for (const std::vector<Graph>& graphs : {single_operations(), control_flow(), {shape_arithmetic(), spelled_out()}}) {
    for (const Graph& graph : graphs) seeds.push_back(graph.model(23).SerializeAsString());
  }
  return seeds;
}

const Registration onnx_target("onnx", {parse_onnx, onnx_seeds, onnx_words, 4096, mutate_model});

}  // namespace
}  // namespace fuzz
