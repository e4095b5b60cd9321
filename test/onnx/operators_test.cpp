// What ONNX's node cases leave out: other attributes and opsets, symbolic extents, gradients and bad nodes.
#include <numbers>

#include "onnx/builder.h"
#include "tensor/checks.h"

namespace operators_test {
namespace {

using namespace mind;
using namespace checks;
using models::Attributes;

/// One node. Its first input is the model's, and the others are constants, or absent if they are undefined.
struct Operation {
  std::string type;
  std::vector<Tensor> inputs;
  Attributes attributes = {};
  int opset = 23, output = 0;
  /// If it is not the first input's.
  std::optional<DType> dtype = {};
  int batch_axis = 0;

  TensorProgram load() const {
    models::Graph graph;
    std::vector<AxisSpec> axes;
    for (int axis = 0; axis < inputs[0].rank(); ++axis) axes.emplace_back("n" + std::to_string(axis));
    graph.input("x", axes, inputs[0].dtype());
    models::Names names{"x"}, outputs(output);
    for (size_t i = 1; i < inputs.size(); ++i) {
      names.push_back(inputs[i].defined() ? "c" + std::to_string(i) : "");
      if (inputs[i].defined()) graph.constant(names.back(), inputs[i]);
    }
    outputs.emplace_back("y");
    return graph.node(type, names, outputs, attributes).output("y", dtype.value_or(inputs[0].dtype())).load(opset);
  }

  Tensor operator()() const { return load()(std::vector{inputs[0]})[0]; }
};

Values result_of(const Operation& operation) { return values(operation()); }
Values close_to(const Tensor& expected) { return near(values(expected).all); }
Tensor row(const Tensor& elements) { return elements.reshape({1, 1, -1}); }

std::vector<Operation> differentiable_operations() {
  const Tensor x = sample({3, 2, 4, 5}, 1), pair = sample({2}, 2, 1, 2), filters = sample({2, 2, 3, 2}, 3), none;
  const Tensor steps = sample({2, 3, 2}, 4), scales = tensor({1.0, 1.0, 1.5, 0.6});
  const Attributes window{{"kernel_shape", {2, 3}}, {"pads", {0, 2, 1, 0}}, {"strides", {2, 2}}, {"ceil_mode", 1}};
  return {
      {"Conv", {x, filters, pair}, {{"auto_pad", "SAME_LOWER"}, {"strides", {2, 1}}}},
      {"ConvTranspose", {x, filters, pair}, {{"pads", {1, 0, 0, 1}}, {"strides", {2, 1}}}},
      {"MaxPool", {x}, window},
      {"AveragePool", {x}, window},
      {"LpPool", {x}, window},
      {"GlobalAveragePool", {x}},
      {"BatchNormalization", {x, pair, pair, pair, pair}, {{"training_mode", 1}}},
      {"InstanceNormalization", {x, pair, pair}},
      {"LayerNormalization", {x, sample({5}, 5)}, {{"axis", 2}}},
      {"LRN", {x}, {{"size", 2}, {"alpha", 0.5}}},
      {"Pad", {x, tensor({0, 1, -1, 7, 0, 0, 2, 1})}, {{"mode", "reflect"}}},
      {"Resize", {x, none, scales}, {{"mode", "cubic"}, {"antialias", 1}}},
      {"Resize", {x, none, scales}},
      {"DepthToSpace", {sample({3, 8, 2, 1}, 6)}, {{"blocksize", 2}}},
      {"Col2Im", {sample({3, 4, 4}, 7), tensor({3, 3}), tensor({2, 2})}},
      {"CumSum", {x, tensor(0)}, {{"exclusive", 1}, {"reverse", 1}}},
      {"ReduceL2", {x, tensor({0, 2})}},
      {"TopK", {x, tensor({2})}},
      {"GatherND", {x, tensor({{0, -1}, {1, 0}})}},
      {"ScatterND", {x, tensor({{1, 0}, {0, 1}, {1, 0}}), sample({3, 4, 5}, 8)}, {{"reduction", "mul"}}},
      {"Det", {sample({3, 4, 4}, 9)}},
      {"DFT", {sample({3, 36, 2}, 10)}},
      {"STFT", {sample({3, 12, 1}, 11), tensor(3), sample({6}, 12)}},
      {.type = "LSTM", .inputs = {steps, sample({1, 8, 2}, 13), sample({1, 8, 2}, 14)}, .batch_axis = 1},
      {.type = "GRU", .inputs = {steps, sample({1, 6, 2}, 15), sample({1, 6, 2}, 16)}, .batch_axis = 1},
  };
}

TEST_CASE("onnx: operators take a symbolic batch") {
  const Runtime runtime(interpreter());
  for (const Operation& operation : differentiable_operations()) {
    CAPTURE(operation.type);
    const TensorProgram program = operation.load();
    const auto forward = [&](const Tensor& x) { return program.forward({x})[0]; };
    const auto traced = jit(forward, {.dynamic = {{.axis = operation.batch_axis, .max = 4}}});
    const Tensor shorter = operation.inputs[0].slice(operation.batch_axis, 0, 2);
    CHECK(values(traced(shorter)) == close_to(forward(shorter)));
  }
}

TEST_CASE("onnx: the gradients of operators match finite differences") {
  const Runtime runtime(interpreter());
  for (const Operation& operation : differentiable_operations()) {
    CAPTURE(operation.type);
    const TensorProgram program = operation.load();
    const auto loss = [&](const Tensor& x) {
      const Tensor y = program.forward({x})[0];
      return sum(y * sample(y.shape(), 20));
    };
    const Tensor x = param(operation.inputs[0]), direction = sample(x.shape(), 21);
    const Tensor slope = (loss(x + direction * 1e-6) - loss(x - direction * 1e-6)) / 2e-6;
    CHECK(values(sum(grad(loss(x), {x})[0] * direction)) == close_to(slope));
  }
}

TEST_CASE("onnx: convolutions pad each end on its own") {
  const Tensor x = row(tensor({1.0, 2.0, 3.0})), weight = row(tensor({1.0, 10.0})), bias = tensor({0.5});
  CHECK(result_of({"Conv", {x, weight, bias}, {{"pads", {1, 2}}}}) == exactly({10.5, 21.5, 32.5, 3.5, 0.5}));
  CHECK(result_of({"Conv", {x, weight}, {{"auto_pad", "SAME_UPPER"}, {"strides", {2}}}}) == exactly({21, 3}));
  CHECK(result_of({"ConvTranspose", {x, weight, bias}, {{"pads", {1, 0}}}}) == exactly({12.5, 23.5, 30.5}));
  CHECK(result_of({"ConvTranspose", {x, weight, bias}, {{"output_shape", {5}}}}) ==
        exactly({1.5, 12.5, 23.5, 30.5, 0.5}));
}

TEST_CASE("onnx: pools") {
  const Tensor x = row(tensor({2.0, 4.0, 6.0, 9.0}));
  Attributes window{{"kernel_shape", {3}}, {"pads", {2, 0}}, {"strides", {2}}, {"ceil_mode", 1}};
  CHECK(result_of({"AveragePool", {x}, window}) == near({2, 4, 7.5}));
  window.emplace("count_include_pad", 1);  // but not what only ceil_mode adds
  CHECK(result_of({"AveragePool", {x}, window}) == near({2.0 / 3, 4, 7.5}));
  // Padding is never the maximum, even beside the least value.
  CHECK(result_of({"MaxPool", {full({1, 1, 4}, -inf)}, window, 22, 1, i64}) == exactly({0, 0, 2}));
  CHECK(result_of({"MaxUnpool",
                   {row(tensor({7.0, 8.0})), row(tensor({1, 4})), tensor({1, 1, 5})},
                   {{"kernel_shape", {2}}, {"strides", {2}}}}) == exactly({0, 7, 0, 0, 8}));
}

TEST_CASE("onnx: Pad crops first, and may go round an axis") {
  const Tensor x = tensor({1, 2, 3});
  CHECK(result_of({"Pad", {x, tensor({5, 0})}, {{"mode", "reflect"}}}) == exactly({2, 1, 2, 3, 2, 1, 2, 3}));
  CHECK(result_of({"Pad", {x, tensor({-1, 3})}, {{"mode", "wrap"}}}) == exactly({2, 3, 2, 3, 2}));
  CHECK(result_of({"Pad", {x.cast(f32)}, {{"pads", {1, -1}}, {"value", 0.5}}, 7}) == exactly({0.5, 1, 2}));
  CHECK(Operation{"Pad", {x, tensor({1, 0}), tensor(INT64_MAX - 1)}}()[0].item<int64_t>() == INT64_MAX - 1);
}

TEST_CASE("onnx: Pad takes symbolic amounts, even for an empty axis") {
  models::Graph graph;
  graph.input("x", {{"n"}}).constant("one", tensor({1})).constant("fill", tensor(9.0)).node("Shape", {"x"}, {"n"});
  graph.node("Concat", {"one", "n"}, {"pads"}, {{"axis", 0}}).node("Pad", {"x", "pads", "fill"}, {"y"}).output("y");
  const TensorProgram program = graph.load();
  const auto traced =
      jit([&](const Tensor& x) { return program.forward({x})[0]; }, {.dynamic = {{.max = 4, .min = 0}}});
  CHECK(values(traced(tensor({1.0, 2.0}))) == exactly({9, 1, 2, 9, 9}));
  CHECK(values(traced(zeros({0}))) == exactly({9}));
}

TEST_CASE("onnx: Resize follows its opset") {
  const Tensor x = tensor({0.0, 10.0, 20.0, 30.0}), none;
  CHECK(result_of({"Upsample", {x}, {{"scales", std::vector{1.5F}}}, 7}) == exactly({0, 0, 10, 20, 20, 30}));
  CHECK(result_of({"Resize", {x, tensor({0.75})}, {}, 10}) == exactly({0, 20, 30}));
  CHECK(result_of({"Resize", {x, tensor({1.25})}, {{"mode", "linear"}}, 10}) == near({0, 8, 16, 24, 30}));
  const Attributes corners{{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}};
  CHECK(result_of({"Resize", {x, none, tensor({0.6})}, corners}) == near({0, 30}));
}

TEST_CASE("onnx: scatters combine the updates of equal indices") {
  const Tensor x = tensor({2, 2, 2}), indices = tensor({2, 0, -1, 2, 0, 2, -1}),
               updates = tensor({3, 1, -1, 7, 0, 2, 5});
  CHECK(result_of({"ScatterElements", {x, indices, updates}, {{"reduction", "mul"}}}) == exactly({0, 2, -420}));
  CHECK(result_of({"ScatterElements", {x, indices, updates}, {{"reduction", "max"}}}) == exactly({2, 2, 7}));
  CHECK(result_of({"ScatterElements", {x, indices, updates}, {{"reduction", "min"}}}) == exactly({0, 2, -1}));
  // Joined, [0, 2] would be a position that exists.
  CHECK_THROWS_AS(result_of({"GatherND", {ones({2, 2}), tensor({0, 2})}}), IndexError);
}

TEST_CASE("onnx: a row of a recurrent layer ends at its length") {
  const Runtime runtime(interpreter());
  const Tensor x = sample({3, 2, 2}, 1), weight = sample({2, 8, 2}, 2), recurrence = sample({2, 8, 2}, 3);
  const Attributes both{{"direction", "bidirectional"}};
  Operation whole{"LSTM", {x, weight, recurrence, {}, tensor({3, 2}).cast(i32)}, both};
  Operation alone{"LSTM", {x.slice(0, 0, 2).slice(1, 1, 2), weight, recurrence}, both};
  CHECK(values(whole().select(2, 1)) == close_to(concat({alone().select(2, 0), zeros({1, 2, 2})})));
  whole.output = alone.output = 2;
  CHECK(values(whole().select(1, 1)) == close_to(alone()));
}

TEST_CASE("onnx: the alphas of a recurrent layer go to the activations that take them") {
  const Attributes attributes{{"direction", "bidirectional"},
                              {"activations", models::Names{"relu", "LeakyRelu"}},
                              {"activation_alpha", std::vector{0.25F}},
                              {"clip", 4.0}};
  CHECK(result_of({"RNN", {full({1, 1, 1}, -8), ones({2, 1, 1}), ones({2, 1, 1})}, attributes}) == exactly({0, -1}));
}

TEST_CASE("onnx: quantised results saturate") {
  const Tensor one = tensor(1.0), zero = zeros({}, i8), a = tensor({{100}, {-100}, {3}}).cast(i8);
  CHECK(result_of({"QLinearMatMul", {a, one, zero, full({1, 1}, 3, i8), one, zero, tensor(2.0), zero}}) ==
        exactly({127, -128, 4}));
  CHECK(result_of({"MatMulInteger", {a, full({1, 1}, 2, i8), tensor({1, 2, 3}).cast(i8)}, {}, 10, 0, i32}) ==
        exactly({198, -204, 0}));
}

TEST_CASE("onnx: a long Fourier transform finds its one frequency, and is undone") {
  const Runtime runtime(interpreter());
  for (const int length : {37, 2 * 41, 1200}) {
    const Tensor angles = arange(length, f64) * (2 * std::numbers::pi * 5 / length);
    const Tensor spectrum = Operation{"DFT", {stack({cos(angles), sin(angles)}, 1)}}();
    CHECK(values(spectrum) == close_to(stack({(arange(length) == 5) * length, zeros({length}, i64)}, 1)));
    const Tensor x = sample({length, 1}, 1), half = Operation{"DFT", {x}, {{"onesided", 1}}}();
    CHECK(result_of({"DFT", {half, tensor(length)}, {{"onesided", 1}, {"inverse", 1}}}) == close_to(x));
  }
}

TEST_CASE("onnx: Det pivots, and gives 0 for a singular matrix") {
  const Tensor matrices = tensor({{{0, 2, 0}, {0, 0, 3}, {4, 0, 0}}, {{0, 1, 2}, {0, 3, 4}, {0, 5, 7}}});
  CHECK(result_of({"Det", {matrices.cast(f32)}}) == near({24, 0}));
}

TEST_CASE("onnx: Attention hides keys") {
  const Runtime runtime(interpreter());
  const Tensor q = zeros({1, 1, 2, 1}), k = ones({1, 1, 3, 1}), v = tensor({2.0, 4.0, 9.0}).reshape(k.shape()), none;
  CHECK(result_of({"Attention", {q, k, v}, {{"is_causal", 1}}}) == near({2, 3}));
  CHECK(result_of({"Attention", {q, k, v}, {{"is_causal", 1}, {"softcap", 1.0}}}) == near({2, 3}));
  const Tensor stale = where(v == 9, not_a_number, v);
  CHECK(result_of({"Attention", {q, k, stale, none, none, none, tensor({2})}, {}, 24}) == near({3, 3}));
}

TEST_CASE("onnx: MaxRoiPool") {
  const Tensor x = arange(24, f32).reshape({2, 1, 3, 4}),
               regions = tensor({{1, 0, 0, 2, 1}, {0, 3, 2, 6, 2}}).cast(f32);
  CHECK(result_of({"MaxRoiPool", {x, regions}, {{"pooled_shape", {1, 3}}}}) == exactly({16, 17, 18, 11, 0, 0}));
}

TEST_CASE("onnx: random operators have their distributions") {
  const Runtime runtime(interpreter());
  const Tensor x = full({4000}, 0.25);
  const auto moments = [](const Tensor& draws) {
    return values(stack({mean(draws.cast(f32)), stddev(draws.cast(f32))}));
  };
  CHECK(moments(Operation{"RandomNormalLike", {x}, {{"mean", 1.0}, {"scale", 0.5}}}()) == near({1, 0.5}, 0.03));
  CHECK(moments(Operation{"RandomUniformLike", {x}, {{"low", -1.0}, {"high", 0.5}}}()) == near({-0.25, 0.433}, 0.03));
  CHECK(moments(Operation{"Bernoulli", {x}}()) == near({0.25, 0.433}, 0.03));
  CHECK(moments(Operation{"Dropout", {x, tensor(0.75), tensor(true)}}()) == near({0.25, 0.433}, 0.03));
  CHECK(moments(Operation{"Multinomial", {log(tensor({{3.0, 1.0}}))}, {{"sample_size", 4000}}, 22, 0, i32}()) ==
        near({0.25, 0.433}, 0.03));
}

TEST_CASE("onnx: a bad node gets an error that names the cause") {
  const Tensor x = ones({1, 2, 4}), weight = ones({2, 2, 2}), none;
  const std::vector<std::pair<Operation, const char*>> cases{
      {{"Conv", {x, weight}, {{"strides", {0}}}}, "its strides cannot be 0"},
      {{"Conv", {x, weight}, {{"pads", {1}}}}, "its pads must be 2 numbers, not 1"},
      {{"Conv", {x, weight}, {{"dilations", {INT64_MAX}}}}, "its dilations cannot be"},
      {{"Conv", {x, ones({2})}}, "must both have 3, 4 or 5 axes"},
      {{"MaxPool", {x}, {{"kernel_shape", {2, 2}}}}, "an entry for each spatial axis"},
      {{"LpPool", {x}, {{"kernel_shape", {INT32_MAX}}, {"auto_pad", "SAME_UPPER"}}}, "far beyond its input"},
      {{"Pad", {x, tensor({1, 1})}}, "it needs 6 pads, not 2"},
      {{"Pad", {x}, {{"mode", "mirror"}}}, "its mode is 'mirror', and must be one of constant, reflect"},
      {{"Resize", {x, none, tensor({1.0, 1.0, not_a_number})}}, "it cannot scale by nan"},
      {{"Resize", {x}}, "either a size or a scale"},
      {{"GroupNormalization", {x, ones({2}), ones({2})}, {{"num_groups", 0}}}, "its num_groups cannot be 0"},
      {{"GatherND", {x, tensor({0, 0, 0, 0})}}, "more axes than its input has"},
      {{"RNN", {x, ones({1, 1, 4}), ones({1, 1, 1})}, {{"activations", models::Names{"Cube"}}}},
       "'Cube' is no activation"},
      {{"DFT", {x}}, "must be 1 or 2"},
  };
  for (const auto& bad : cases) CHECK_FAILS(bad.first(), Error, bad.second);
}

}  // namespace
}  // namespace operators_test
