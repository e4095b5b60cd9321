// Files that are wrong, and data that lies outside them.
#include <filesystem>

#include "onnx/builder.h"
#include "support/file.h"
#include "tensor/checks.h"

namespace onnx_damage_test {
namespace {

namespace fs = std::filesystem;
using namespace mind;
using checks::exactly, checks::values, models::Graph;

Graph weighted() {
  return Graph().input("x", {2}).constant("w", tensor({3.0, 4.0})).node("Mul", {"x", "w"}, {"y"}).output("y");
}

TEST_CASE("onnx: one error lists all that is not supported") {
  const Graph branch = Graph().node("Inside", {"x"}, {"a"}).output("a");
  Graph graph;
  graph.input("x").node("com.example.Fancy", {"x"}, {"a"}).node("Odd\x1b[2J", {"a"}, {"b"});
  graph.node("Cast", {"b"}, {"c"}, {{"to", 8}}).node("If", {"c"}, {"y"}, {{"then_branch", branch}}).output("y");
  CHECK_FAILS(graph.load(), FormatError, R"(operators Inside, Odd\x1b[2J, com.example.Fancy; element types string)");
  CHECK_FAILS(weighted().load(99), FormatError, "its opset is 99");
}

TEST_CASE("onnx: a graph must define each value once, without a cycle") {
  CHECK_FAILS(Graph().node("Neg", {"b"}, {"a"}).node("Neg", {"a"}, {"b"}).output("a").load(), FormatError, "cycle");
  const Graph branch = Graph().node("Neg", {"y"}, {"a"}).output("a");
  CHECK_FAILS(Graph().input("x").node("If", {"x"}, {"y"}, {{"then_branch", branch}}).output("y").load(), FormatError,
              "cycle");
  CHECK_FAILS(Graph().node("Neg", {"b"}, {"a"}).output("a").load(), FormatError, "'b' is used, and nothing defines");
  CHECK_FAILS(weighted().node("Neg", {"x"}, {"y"}).load(), FormatError, "'y' is defined twice");
  CHECK_FAILS(Graph().load(), FormatError, "no graph with an output");
}

TEST_CASE("onnx: functions may neither recurse nor multiply without end") {
  const auto calling = [](const std::string& callee) {
    return Graph().input("a").node("local." + callee, {"a"}, {"b"}).node("local." + callee, {"b"}, {"c"}).output("c");
  };
  proto::Model model = calling("f0").model();
  *model.add_functions() = calling("f0").function("f0");
  CHECK_FAILS(models::load(model), FormatError, "call themselves");
  model.clear_functions();
  for (int i = 0; i < 50; ++i)
    *model.add_functions() = calling("f" + std::to_string(i + 1)).function("f" + std::to_string(i));
  *model.add_functions() = Graph().input("a").output("a").function("f50");
  CHECK_FAILS(models::load(model), FormatError, "more than 1000000 nodes");
}

TEST_CASE("onnx: an error names its node") {
  const auto run = [](const std::string& type, const models::Names& inputs, const models::Attributes& attributes) {
    return Graph().input("x", {2, 3}).node(type, inputs, {"y"}, attributes).output("y").load()({ones({2, 3})});
  };
  CHECK_FAILS(run("MatMul", {"x", "x"}, {}), ShapeError, "MatMul node 'y': matmul: inner dimensions differ");
  CHECK_FAILS(run("Add", {"x"}, {}), FormatError, "Add node 'y': it lacks input 1");
  CHECK_FAILS(run("Concat", {"x"}, {}), FormatError, "lacks the attribute 'axis'");
  CHECK_FAILS(run("Concat", {"x"}, {{"axis", "one"}}), FormatError, "'axis' is of the wrong type");
  CHECK_FAILS(run("IsNaN", {"x"}, {}), FormatError, "the output 'y' is not of the type");
}

TEST_CASE("onnx: a tensor's data must fit its shape") {
  proto::Model model = weighted().model();
  proto::Tensor& weight = *model.mutable_graph()->mutable_initializer(0);
  weight.clear_raw_data();
  weight.add_float_data(5);
  CHECK_FAILS(models::load(model), FormatError, "tensor 'w': its shape [2] needs 8 bytes, and it has 4");
  weight.add_float_data(6);
  CHECK(values(models::load(model)({ones({2})})[0]) == exactly({5, 6}));
  weight.add_dims(int64_t{1} << 62);
  CHECK_FAILS(models::load(model), FormatError, "is impossible");
}

TEST_CASE("onnx: a sparse initializer is made dense") {
  proto::Model model = Graph().input("x", {2, 2}).node("Add", {"x", "w"}, {"y"}).output("y").model();
  proto::SparseTensor& sparse = *model.mutable_graph()->add_sparse_initializer();
  for (const int extent : {2, 2}) sparse.add_dims(extent);
  *sparse.mutable_values() = Graph().constant("w", tensor({7.0})).message.initializer(0);
  const auto with_indices = [&](const Tensor& indices) {
    *sparse.mutable_indices() = models::Attribute(indices).message.t();
    return values(models::load(model)({zeros({2, 2})})[0]);
  };
  CHECK(with_indices(tensor({1})) == exactly({0, 7, 0, 0}));
  CHECK(with_indices(tensor({{1, 0}})) == exactly({0, 0, 7, 0}));
  CHECK_FAILS(with_indices(tensor({{0, 2}})), FormatError, "index out of range");
}

TEST_CASE("onnx: external data comes only from within the model's folder") {
  const support::TemporaryDirectory outer;
  const fs::path folder = outer.path() / "modèle \"one\"";
  fs::create_directories(folder / "data");
  const std::array<float, 3> stored{0, 5, 6};
  for (const fs::path& path : {folder / "data/inside", outer.path() / "outside"}) {
    support::write_file(path, {reinterpret_cast<const char*>(stored.data()), sizeof stored});
  }
  fs::create_symlink(outer.path() / "outside", folder / "link");
  const auto from = [&](const std::string& location, const std::string& offset = "4") {
    proto::Model model = weighted().model();
    proto::Tensor& weight = *model.mutable_graph()->mutable_initializer(0);
    weight.set_data_location(1);
    for (const auto& [key, value] : {std::pair("location", location), std::pair("offset", offset)}) {
      weight.add_external_data()->set_key(key);
      weight.mutable_external_data()->rbegin()->set_value(value);
    }
    support::write_file(folder / "model.onnx", model.SerializeAsString());
    return values(load_onnx(folder / "model.onnx")({ones({2})})[0]);
  };
  CHECK(from("data/inside") == exactly({5, 6}));
  for (const std::string location : {"../outside", "data/../../outside", "link", ""}) {
    CHECK_FAILS(from(location), FormatError, "not within the model's folder");
  }
  CHECK_FAILS(from(outer.path() / "outside"), FormatError, "not within the model's folder");
  CHECK_FAILS(from("absent"), FormatError, "'absent' is missing");
  CHECK_FAILS(from("data/inside", "8"), FormatError, "truncated");
  CHECK_FAILS(from("data/inside", "-4"), FormatError, "the offset of its external data is '-4'");

  // A cache of downloads: the model and its data are links into one store.
  CHECK(from("data/inside") == exactly({5, 6}));
  const fs::path snapshot = outer.path() / "snapshot";
  fs::create_directories(snapshot / "data");
  for (const char* name : {"model.onnx", "data/inside"}) fs::create_symlink(folder / name, snapshot / name);
  CHECK(values(load_onnx(snapshot / "model.onnx")({ones({2})})[0]) == exactly({5, 6}));
}

TEST_CASE("onnx: a file with any byte changed, or cut anywhere, runs or throws an Error") {
  const Runtime runtime({.max_memory_mb = 64, .cpu_backend = "interp"});
  const Graph branch = Graph().node("Transpose", {"z"}, {"t"}, {{"perm", {1, 0}}}).output("t");
  Graph graph = weighted();
  graph.constant("shape", tensor({-1, 1})).constant("yes", tensor(true)).node("Reshape", {"y", "shape"}, {"z"});
  graph.node("If", {"yes"}, {"u"}, {{"then_branch", branch}, {"else_branch", branch}}).output("u");
  const std::string whole = graph.model().SerializeAsString();
  const support::TemporaryDirectory folder;
  const auto runs = [&](const std::string& bytes) {
    support::write_file(folder.path() / "model.onnx", bytes);
    try {
      return load_onnx(folder.path() / "model.onnx")({ones({2})})[0].defined();
    } catch (const Error&) {
      return false;
    }
  };
  CHECK(runs(whole));
  for (size_t position = 0; position < whole.size(); ++position) {
    CHECK(!runs(whole.substr(0, position)));
    for (const char flipped : {'\x01', '\x08', '\x80'}) {
      std::string bytes = whole;
      bytes[position] = static_cast<char>(bytes[position] ^ flipped);
      CHECK_NOTHROW(runs(bytes));
    }
  }
}

}  // namespace
}  // namespace onnx_damage_test
