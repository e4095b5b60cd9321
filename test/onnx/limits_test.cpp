// Small files that describe more than the memory holds.
#include "io/files.h"
#include "io/memory_cap.h"
#include "mind/inspect.h"
#include "onnx/builder.h"

namespace onnx_limits_test {
namespace {

using namespace mind;
using files::MemoryCap, files::repeated, files::Scratch, models::Attribute, models::Graph;

Graph one_node(const std::string& type, const models::Attributes& attributes = {}) {
  return Graph().input("a").node(type, {"a"}, {"b"}, attributes).output("b");
}

/// Each of `levels` functions calls the next so many times, and the last is `innermost`.
proto::Model with_calls(int levels, int calls, const Graph& innermost, const models::Attributes& outermost = {}) {
  proto::Model model = one_node("local.f0", outermost).model();
  for (int level = 0; level < levels; ++level) {
    Graph graph = Graph().input("a").output("b0");
    for (int call = 0; call < calls; ++call) {
      graph.node("local.f" + std::to_string(level + 1), {"a"}, {"b" + std::to_string(call)},
                 {{"list", Attribute::of_call("list")}});
    }
    *model.add_functions() = graph.function("f" + std::to_string(level));
  }
  *model.add_functions() = innermost.function("f" + std::to_string(levels));
  return model;
}

/// Of bytes, with one value, whose index is `position`.
proto::Model with_sparse(std::initializer_list<int64_t> shape, const Tensor& position) {
  proto::Model model = one_node("Neg").model();
  proto::SparseTensor& sparse = *model.mutable_graph()->add_sparse_initializer();
  for (const int64_t extent : shape) sparse.add_dims(extent);
  *sparse.mutable_values() = Graph().constant("w", ones({1}, u8)).message.initializer(0);
  *sparse.mutable_indices() = Attribute(position).message.t();
  return model;
}

TEST_CASE("limits: the length, the parts and the nesting of an ONNX file") {
  const Scratch scratch;
  const MemoryCap cap;
  std::filesystem::resize_file(scratch.write("long", ""), size_t{1} << 31);
  CHECK_FAILS(load_onnx(scratch / "long"), FormatError, "larger than the 2 GB");
  // The graph, again and again, with an empty node each time.
  scratch.write("parts", repeated(std::string_view("\x3a\2\x0a\0", 4), (1 << 23) + 1));
  CHECK_FAILS(load_onnx(scratch / "parts"), FormatError, "more than 16777216 messages and strings");
  Graph graph = one_node("Neg");
  for (int level = 0; level < 33; ++level) graph = one_node("If", {{"then_branch", graph}});
  CHECK_FAILS(graph.load(), FormatError, "nested more than 100 deep");
}

TEST_CASE("limits: what ONNX functions multiply") {
  const MemoryCap cap;
  CHECK(models::load(with_calls(62, 1, one_node("Neg")))({tensor(2.0)})[0].item<double>() == -2);
  CHECK_FAILS(models::load(with_calls(64, 1, one_node("Neg"))), FormatError, "nest more than 64 deep");
  CHECK_FAILS(models::load(with_calls(6, 10, one_node("Neg"))), FormatError, "more than 1000000 nodes");
  const std::vector<float> list(100'000);
  CHECK_FAILS(models::load(with_calls(4, 10, one_node("Neg", {{"list", list}}))), FormatError, "1024 times the size");
  CHECK_FAILS(models::load(with_calls(4, 10, one_node("Neg"), {{"list", list}})), FormatError, "1024 times the size");
}

TEST_CASE("limits: ONNX graphs that are handed on as attributes nest no deeper than others") {
  const MemoryCap cap;
  const auto choosing = [](const Attribute& branch) {
    return Graph().constant("yes", tensor(true)).node("If", {"yes"}, {"b"}, {{"then_branch", branch}}).output("b");
  };
  const Attribute given = Attribute::of_call("body");
  proto::Model model = one_node("local.f0", {{"body", Graph().constant("one", tensor(1.0)).output("one")}}).model();
  for (int level = 0; level < 40; ++level) {
    // Each function wraps the graph that it is given in two more.
    const Graph twice = choosing(choosing(given));
    *model.add_functions() =
        one_node("local.f" + std::to_string(level + 1), {{"body", twice}}).function("f" + std::to_string(level));
  }
  Graph last = Graph().input("a").node("Constant", {}, {"yes"}, {{"value", tensor(true)}});
  *model.add_functions() = last.node("If", {"yes"}, {"b"}, {{"then_branch", given}}).output("b").function("f40");
  CHECK_FAILS(models::load(model)({tensor(2.0)}), FormatError, "its graphs nest more than 64 deep");
}

TEST_CASE("limits: sparse and external ONNX tensors, and their axes") {
  const Scratch scratch;
  const MemoryCap cap;
  CHECK_FAILS(models::load(with_sparse({1 << 29}, tensor({0}))), FormatError, "1024 times the size");
  CHECK_FAILS(models::load(with_sparse({65536, 65537}, tensor({0}))), FormatError, "more than 4294967296");
  constexpr int64_t huge = int64_t{1} << 62;
  CHECK_FAILS(models::load(with_sparse({huge, 3, 0}, tensor({{huge - 1, int64_t{2}, int64_t{0}}}))), FormatError,
              "index out of range");

  proto::Model model = one_node("Neg").constant("w", zeros({1}, u8)).model();
  proto::Tensor& weight = *model.mutable_graph()->mutable_initializer(0);
  const auto load = [&] { return load_onnx(scratch.write("model.onnx", model.SerializeAsString())); };
  weight.set_data_location(1);
  for (const auto& [key, value] : {std::pair("location", "data"), {"length", "1000000000"}}) {
    weight.add_external_data()->set_key(key);
    weight.mutable_external_data()->rbegin()->set_value(value);
  }
  std::filesystem::resize_file(scratch.write("data", ""), 1'000'000'000);
  CHECK_FAILS(load(), FormatError, "needs 1 bytes, and it has 1000000000");

  std::filesystem::resize_file(scratch / "data", 1 << 20);
  weight.mutable_external_data()->RemoveLast();
  weight.set_dims(0, 1 << 20);
  for (int copy = 0; copy < 2000; ++copy) {
    (*model.mutable_graph()->add_initializer() = weight).set_name(std::to_string(copy));
  }
  CHECK_FAILS(load(), FormatError, "1024 times the size");
  weight.mutable_dims()->Resize(33, 1);
  CHECK_FAILS(load(), FormatError, "more than 32 axes");
}

TEST_CASE("limits: the settings and the steps of ONNX operators, and the length of a trace") {
  const MemoryCap cap;
  Graph reshape = Graph().input("a").constant("count", tensor({1 << 30}));
  reshape.node("ConstantOfShape", {"count"}, {"shape"}, {{"value", tensor({1})}});
  CHECK_FAILS(reshape.node("Reshape", {"a", "shape"}, {"b"}).output("b").load()({tensor(1.0)}), FormatError,
              "has 1073741824 elements, which is more than 65536");
  const Graph matrix = Graph().input("a", {65537, 65537}).node("Det", {"a"}, {"b"}).output("b");
  CHECK_FAILS(check_program(matrix.load()), LimitError, "may take 65536");

  Graph body = Graph().input("step").input("go").input("s").node("Neg", {"s"}, {"t"}).output("go").output("t");
  for (int level = 0; level < 2; ++level) {
    Graph outer = Graph().input("step").input("go").input("s");
    body = outer.node("Loop", {"count", "", "s"}, {"t"}, {{"body", body}}).output("go").output("t");
  }
  Graph loops = Graph().input("a").constant("count", tensor(1000));
  loops.node("Loop", {"count", "", "a"}, {"b"}, {{"body", body}}).output("b");
  CHECK(check_program(loops.load()).obstacle.find("unrolls to over 2097152 nodes") != std::string::npos);
}

}  // namespace
}  // namespace onnx_limits_test
