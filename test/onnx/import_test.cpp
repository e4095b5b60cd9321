// What an imported graph does: shapes, plans, patterns, gradients and control flow.
#include "onnx/builder.h"
#include "tensor/checks.h"

namespace import_test {
namespace {

using namespace mind;
using checks::exactly, checks::near, checks::sample_f32, checks::values, models::Graph;

Tensor list(std::initializer_list<int64_t> items) { return tensor(items); }

/// Its result, in one plan for all extents up to these bounds. It throws if the graph needs anything more.
Tensor in_one_trace(const TensorProgram& program, const Tensor& x) {
  JitOptions options;
  for (int axis = 0; const AxisSpec& spec : program.inputs()[0].shape) {
    if (spec.is_dynamic()) options.dynamic.push_back({.axis = axis, .max = 16, .name = spec.name});
    ++axis;
  }
  return jit([&](const Tensor& input) { return program({input})[0]; }, options)(x);
}

TEST_CASE("onnx: arithmetic on shapes is folded in terms of the dynamic axes") {
  Graph graph;
  graph.input("x", {"batch", "length", 4}).constant("zero", tensor(0)).constant("one", list({1}));
  graph.constant("two", list({2})).constant("minus", list({-1})).constant("front", list({0}));
  graph.node("Shape", {"x"}, {"shape"}).node("Gather", {"shape", "zero"}, {"batch"});
  graph.node("Unsqueeze", {"batch", "front"}, {"rows"}).node("Slice", {"shape", "one", "two"}, {"length"});
  graph.node("Mul", {"length", "two"}, {"twice"}).node("Max", {"twice", "one"}, {"columns"});
  graph.node("Concat", {"rows", "columns", "minus"}, {"wanted"}, {{"axis", 0}}).node("Reshape", {"x", "wanted"}, {"z"});
  // As PyTorch exports an expand() that keeps an extent.
  graph.node("Equal", {"wanted", "minus"}, {"kept"}).node("Where", {"kept", "one", "wanted"}, {"target"});
  graph.node("Range", {"zero", "batch", "step"}, {"ramp"}).constant("step", tensor(1)).constant("last", list({1, 2}));
  graph.node("Cast", {"ramp"}, {"real"}, {{"to", 1}}).node("Unsqueeze", {"real", "last"}, {"column"});
  graph.node("Expand", {"column", "target"}, {"spread"}).node("Add", {"z", "spread"}, {"y"}).output("y");
  const Tensor x = sample_f32({3, 5, 4}, 1), y = in_one_trace(graph.load(), x);
  CHECK(y.shape() == Shape{3, 10, 2});
  CHECK(values(y) == values(x.reshape({3, 10, 2}) + arange(3, f32).reshape({3, 1, 1})));
}

TEST_CASE("onnx: folded integers give what tensors of them give") {
  const Tensor a = list({-7, 7, -7, 0, 5, INT64_MAX}), b = list({2, -2, -2, 3, 5, 2});
  for (const std::string type : {"Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Less", "Equal", "GreaterOrEqual"}) {
    CAPTURE(type);
    const DType dtype = type.size() > 3 ? bool_ : i64;
    for (const int64_t count : {5, 6}) {
      const Tensor left = a.slice(0, 0, count), right = b.slice(0, 0, count);
      Graph folded, computed;
      folded.constant("a", left).constant("b", right).node(type, {"a", "b"}, {"y"}).output("y", dtype);
      computed.input("a", {count}, i64).input("b", {count}, i64).node(type, {"a", "b"}, {"y"}).output("y", dtype);
      CHECK(equal(folded.load()({})[0], computed.load()({left, right})[0]));
    }
  }
}

TEST_CASE("onnx: a slice may run backwards, past either end, and along a dynamic axis") {
  const auto sliced = [](int64_t start, int64_t stop, int64_t step) {
    Graph graph;
    graph.input("x", {"n"}).constant("start", list({start})).constant("stop", list({stop}));
    graph.constant("step", list({step})).node("Slice", {"x", "start", "stop", "", "step"}, {"y"}).output("y");
    const TensorProgram program = graph.load();
    const checks::Values result = values(program({arange(5, f32)})[0]);
    if (start >= -1) CHECK(values(in_one_trace(program, arange(5, f32))) == result);
    return result;
  };
  CHECK(sliced(-1, INT64_MIN, -1) == exactly({4, 3, 2, 1, 0}));
  CHECK(sliced(INT64_MAX, 0, -2) == exactly({4, 2}));
  CHECK(sliced(-100, -200, -1) == exactly({0}));
  CHECK(sliced(-7, INT64_MIN, -1) == exactly({0}));
  CHECK(sliced(1, INT64_MAX, 3) == exactly({1, 4}));
  CHECK(sliced(3, 1, 1) == exactly({}));
}

TEST_CASE("onnx: a plan is specialised by an input that decides a shape, and by no other") {
  Graph graph;
  graph.input("x", {6}).input("shape", {2}, i64).node("Exp", {"x"}, {"e"}).node("Reshape", {"e", "shape"}, {"y"});
  const TensorProgram program = graph.output("y").load();
  CHECK(program({zeros({6}).realize(), list({2, 3})})[0].shape() == Shape{2, 3});
  CHECK(program({zeros({6}).realize(), list({-1, 1})})[0].shape() == Shape{6, 1});
  const Tensor x = sample_f32({6}, 1).realize(), shape = list({2, 3});
  Tensor y;
  const uint64_t compiled = checks::stats().kernels_compiled;
  CHECK(checks::launches_of([&] { y = program({x, shape})[0]; }) == 1);
  CHECK(checks::stats().kernels_compiled == compiled);
  CHECK(values(y) == values(exp(x)));
  CHECK_FAILS(program({x, list({4, 4})}), ShapeError, "Reshape node 'y'");
  CHECK_FAILS(jit([&](Tensor s) { return program({x, s}); })(shape), TraceError, "depends on the values of 'shape'");
}

TEST_CASE("onnx: a shape that data decides is read on the host") {
  Graph graph;
  graph.input("x", {100}).constant("zero", tensor(0.0)).node("Greater", {"x", "zero"}, {"positive"});
  graph.node("Cast", {"positive"}, {"ones"}, {{"to", 7}}).node("ReduceSum", {"ones"}, {"count"});
  const TensorProgram program = graph.node("ConstantOfShape", {"count"}, {"y"}).output("y").load();
  for (const int positive : {3, 60, 0}) CHECK(program({positive - arange(100, f32)})[0].shape() == Shape{positive});
}

Graph spelled_out_attention(const std::string& masking) {
  Graph graph;
  for (const char* name : {"q", "k", "v"}) graph.input(name, {2, 3, 40, 16});
  graph.input("mask", {2, 1, 1, 40}, masking == "Add" ? f32 : bool_).constant("root", tensor(4.0));
  graph.node("Transpose", {"k"}, {"kt"}, {{"perm", {0, 1, 3, 2}}}).node("MatMul", {"q", "kt"}, {"products"});
  graph.node("Div", {"products", "root"}, {"scores"}).constant("lowest", tensor(-checks::inf));
  graph.node(masking, masking == "Add" ? models::Names{"mask", "scores"} : models::Names{"mask", "scores", "lowest"},
             {"masked"});
  return graph.node("Softmax", {"masked"}, {"weights"}).node("MatMul", {"weights", "v"}, {"y"}).output("y");
}

TEST_CASE("onnx: spelled-out attention has the bits and the kernels of the library's") {
  const Tensor q = sample_f32({2, 3, 40, 16}, 1), k = sample_f32({2, 3, 40, 16}, 2), v = sample_f32({2, 3, 40, 16}, 3);
  for (const std::string masking : {"Add", "Where"}) {
    const Tensor noise = sample_f32({2, 1, 1, 40}, 4), mask = masking == "Add" ? noise : noise > 0;
    realize({q, k, v, mask});
    const Tensor imported = spelled_out_attention(masking).load().forward({q, k, v, mask})[0];
    const Tensor written = attention(q, k, v, {.mask = mask, .scale = 0.25});
    CHECK(checks::kernels_for(imported) == checks::kernels_for(written));
    CHECK(values(imported) == values(written));
  }
}

TEST_CASE("onnx: what only resembles attention keeps its meaning") {
  const Tensor q = sample_f32({2, 4, 4}, 1), k = sample_f32({1, 4, 4}, 2), v = sample_f32({2, 4, 4}, 3);
  for (const int axis : {1, 2}) {
    for (const Tensor& keys : {k, concat({k, k * 2})}) {
      Graph graph;
      graph.input("q", {2, 4, 4}).constant("k", keys).constant("v", v).node("MatMul", {"q", "k"}, {"scores"});
      graph.node("Softmax", {"scores"}, {"p"}, {{"axis", axis}}).node("MatMul", {"p", "v"}, {"y"}).output("y");
      CHECK(values(graph.load()({q})[0]) == near(matmul(softmax(matmul(q, keys), axis), v).to_vector<double>()));
    }
  }
}

TEST_CASE("onnx: a spelled-out layer norm has the bits and the gradient of the library's") {
  Graph graph;
  graph.input("x", {7, 96}).constant("two", tensor(2.0)).constant("eps", tensor(0x1p-10));
  graph.node("ReduceMean", {"x"}, {"mean"}, {{"axes", {-1}}}).node("Sub", {"x", "mean"}, {"centred"});
  graph.node("Pow", {"centred", "two"}, {"squares"}).node("ReduceMean", {"squares"}, {"variance"}, {{"axes", {1}}});
  graph.node("Add", {"variance", "eps"}, {"safe"}).node("Sqrt", {"safe"}, {"deviation"});
  const TensorProgram program = graph.node("Div", {"centred", "deviation"}, {"y"}).output("y").load(11);
  const Tensor x = param(sample_f32({7, 96}, 1)), weights = sample_f32({7, 96}, 2);
  const Tensor imported = program.forward({x})[0], written = layer_norm(x, {.eps = 0x1p-10});
  CHECK(values(imported) == values(written));
  CHECK(values(grad(sum(imported * weights), x)) == values(grad(sum(written * weights), x)));
}

TEST_CASE("onnx: a wide convolution takes Winograd's algorithm, unless it is being trained") {
  const Tensor x = sample_f32({1, 128, 4, 4}, 1), w = sample_f32({128, 128, 3, 3}, 2);
  Graph graph;
  graph.input("x", {1, 128, 4, 4}).constant("w", w).node("Conv", {"x", "w"}, {"y"}).output("y");
  CHECK(values(graph.load()({x})[0]) == values(conv2d(x, w, {.winograd = true})));
  CHECK(values(graph.load(21, {.trainable = true})({x})[0]) == values(conv2d(x, w)));
}

Graph linear_model() {
  Graph graph;
  graph.input("x", {"batch", 2}).constant("w", tensor({{1.0}, {2.0}})).constant("half", tensor(0.5));
  return graph.node("MatMul", {"x", "w"}, {"z"}).node("Mul", {"z", "half"}, {"y"}).output("y");
}

TEST_CASE("onnx: an imported model can be trained") {
  const TensorProgram program = linear_model().load(21, {.trainable = true});
  REQUIRE(program.weights().size() == 1);
  const Tensor w = program.weights().at("w"), x = tensor({{2.0, 4.0}});
  CHECK(values(program({x})[0]) == exactly({5}));
  optim::SGD optimizer({w}, {.lr = 1});
  jit([&](const Tensor& input) { optimizer.step(sum(program({input})[0])); })(x);
  CHECK(values(w) == exactly({0, 0}));
  CHECK(values(program({x})[0]) == exactly({0}));
}

TEST_CASE("onnx: weights can be replaced as it loads") {
  const auto with = [](const char* name, const Tensor& weight) {
    return linear_model().load(21, {.weights = {{name, weight}}})({tensor({{2.0, 4.0}})})[0];
  };
  CHECK(values(with("w", ones({2, 1}, f16))) == exactly({3}));
  CHECK(values(with("half", tensor(2.0))) == exactly({20}));
  CHECK_FAILS(with("w", ones({2})), ShapeError, "'w' must have the shape [2, 1], not [2]");
  CHECK_FAILS(with("v", ones({2})), FormatError, "no weight 'v'");
}

TEST_CASE("onnx: If chooses inside one plan, or on the host where its branches differ in shape") {
  for (const std::string other : {"Neg", "ReduceSum"}) {
    const Graph then = Graph().node("Exp", {"x"}, {"a"}).output("a");
    const Graph otherwise = Graph().node(other, {"x"}, {"b"}).output("b");
    Graph graph;
    graph.input("x", {"n"}).constant("zero", tensor(0.0)).node("ReduceMean", {"x"}, {"mean"});
    graph.node("Less", {"mean", "zero"}, {"low"});
    graph.node("If", {"low"}, {"y"}, {{"then_branch", then}, {"else_branch", otherwise}}).output("y");
    const TensorProgram program = graph.load();
    CHECK(values(program({tensor({0.0, -checks::inf})})[0]) == exactly({1, 0}));
    CHECK(values(program({tensor({1.0, 2.0})})[0]) == (other == "Neg" ? exactly({-1, -2}) : exactly({3})));
    if (other == "Neg") CHECK(values(in_one_trace(program, tensor({3.0}))) == exactly({-3}));
  }
}

TEST_CASE("onnx: Loop runs while its condition holds, which may be never") {
  Graph body, graph;
  body.input("step", {}, i64).input("going", {}, bool_).input("old").node("Add", {"old", "old"}, {"new"});
  body.node("Less", {"new", "limit"}, {"again"}).output("again", bool_).output("new").output("old");
  graph.input("x").input("limit").node("Less", {"x", "limit"}, {"start"});
  graph.node("Loop", {"", "start", "x"}, {"last", "all"}, {{"body", body}}).output("last").output("all");
  const TensorProgram program = graph.load();
  CHECK(values(program({tensor(1.0), tensor(10.0)})[1]) == exactly({1, 2, 4, 8}));
  CHECK(values(program({tensor(3.0), tensor(10.0)})[0]) == exactly({12}));
  CHECK(program({tensor(30.0), tensor(10.0)})[1].shape() == Shape{0});
}

TEST_CASE("onnx: a Loop of very many steps is not unrolled") {
  Graph body, graph;
  body.input("step", {}, i64).input("going", {}, bool_).input("old", {}, i64).node("Add", {"old", "x"}, {"new"});
  body.output("going", bool_).output("new", i64);
  graph.input("x", {}, i64).constant("count", tensor(20000)).constant("yes", tensor(true));
  graph.node("Loop", {"count", "yes", "x"}, {"y"}, {{"body", body}}).output("y", i64);
  const uint64_t compiled = checks::stats().kernels_compiled;
  CHECK(graph.load()({list({3}).reshape({})})[0].item<int64_t>() == 60003);
  CHECK(checks::stats().kernels_compiled <= compiled + 4);
}

TEST_CASE("onnx: Scan takes directions and axes, and passes gradients") {
  Graph body, graph;
  body.input("old", {2}).input("item", {2}).node("Mul", {"old", "item"}, {"new"}).output("new").output("new");
  graph.input("x", {2, "n"}).constant("start", ones({2}));
  graph.node("Scan", {"start", "x"}, {"last", "all"},
             {{"body", body},
              {"num_scan_inputs", 1},
              {"scan_input_axes", {1}},
              {"scan_input_directions", {1}},
              {"scan_output_axes", {-1}}});
  const TensorProgram program = graph.output("last").output("all").load();
  const Tensor x = param(tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}));
  CHECK(values(program({x})[1]) == exactly({3, 6, 6, 6, 30, 120}));
  CHECK(values(program({x.slice(1, 0, 2)})[0]) == exactly({2, 20}));
  CHECK(program({x.slice(1, 0, 0)})[1].shape() == Shape{2, 0});
  CHECK(values(grad(sum(program.forward({x})[0]), x)) == exactly({6, 3, 2, 30, 24, 20}));
}

TEST_CASE("onnx: functions are inlined, with their attributes and defaults, and nodes may be out of order") {
  Graph inner, outer, graph;
  inner.input("a").node("LeakyRelu", {"a"}, {"b"}, {{"alpha", models::Attribute::of_call("slope")}}).output("b");
  outer.input("a").node("local.inner", {"a"}, {"b"}, {{"slope", models::Attribute::of_call("first")}});
  outer.node("local.inner", {"b"}, {"c"}).output("c");
  graph.input("x", {2}).node("Neg", {"z"}, {"y"}).node("local.outer", {"x"}, {"z"}, {{"first", 0.5}}).output("y");
  proto::Model model = graph.model();
  *model.add_functions() = outer.function("outer");
  *model.add_functions() = inner.function("inner", {{"slope", 0.25}});
  CHECK(values(models::load(model)({tensor({-16.0, 1.0})})[0]) == exactly({2, -1}));
}

}  // namespace
}  // namespace import_test
