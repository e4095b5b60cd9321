// A program and the same in C++ give the same bits, from the same number of kernels.
#include "aot/build.h"
#include "language/programs.h"

namespace {

using namespace mind;
using namespace checks;
using Weights = std::map<std::string, Tensor>;

Weights copy_of(const Weights& weights) {
  Weights copy;
  for (const auto& [name, weight] : weights) copy[name] = param(weight.detach().clone().realize());
  return copy;
}

void check_twins(const TensorProgram& program, const std::function<Tensor(const Weights&, const Tensors&)>& in_cpp,
                 const Tensors& inputs) {
  const Weights weights = copy_of(program.weights());
  realize(inputs);
  for (const auto& [name, weight] : program.weights()) weight.realize();
  const auto twin = jit([&](const Tensors& given) { return in_cpp(weights, given); });
  for (int call = 0; call < 2; ++call) {
    Tensor ours, theirs;
    const uint64_t launches = launches_of([&] { ours = program(inputs).at(0); });
    CHECK(launches == launches_of([&] { theirs = twin(inputs); }));
    CHECK(launches > 0);
    CHECK(same_bits(ours, theirs));
    for (const auto& [name, weight] : weights) CHECK(same_bits(program.weights().at(name), weight));
  }
}

Tensor digit_scores(const Weights& p, const Tensor& x) {
  Tensor scores = matmul(x, p.at("w")) + p.at("b").expand({x.size(0), 10});
  return cond(max(scores) > 50.0, [&] { return scores / 2.0; }, [&] { return scores; });
}

TEST_CASE("twins: a classifier, in each of its branches") {
  for (const double scale : {1.0, 100.0}) {
    check_twins(parse_source(digits_program),
                [](const Weights& p, const Tensors& in) { return digit_scores(p, in[0]).detach(); },
                {sample_f32({5, 64}, 1) * scale});
  }
}

TEST_CASE("twins: a step of training") {
  const auto step = [](const Weights& p, const Tensors& in) {
    const Tensor loss = cross_entropy(digit_scores(p, in[0]), in[1]);
    const Tensors parameters{p.at("w"), p.at("b")}, gradients = grad(loss, parameters);
    for (size_t i = 0; i < 2; ++i) parameters[i].assign((parameters[i] - gradients[i] * in[2]).detach());
    return loss.detach().reshape({1});
  };
  check_twins(parse_source(digits_program, {.for_training = true}), step,
              {sample_f32({5, 64}, 1), one_hot(arange(5), 10, f32), tensor(0.5)});
}

TEST_CASE("twins: a convolutional network, with class indices") {
  constexpr const char* text = R"(
    param filters: Tensor<f32, 4, 1, 3, 3>  param bias = randn([4])  param dense: Tensor<f32, 3, 4 * 3 * 3>
    fn forward(x: Tensor<f32, ?, 1, 6, 6>, labels: Tensor<i64, ?>) -> f32 {
      let features = x.conv2d(filters, bias, padding = 1).relu().max_pool2d(2).flatten(1)
      cross_entropy(linear(features, dense), labels)
    })";
  const auto network = [](const Weights& p, const Tensors& in) {
    const Tensor features = max_pool2d(relu(conv2d(in[0], p.at("filters"), {.padding = 1, .bias = p.at("bias")})), 2);
    return cross_entropy(linear(features.flatten(1), p.at("dense")), in[1]).detach();
  };
  check_twins(parse_source(text), network, {sample_f32({2, 1, 6, 6}, 1), tensor({2, 0})});
}

TEST_CASE("twins: transformer blocks in a loop") {
  constexpr const char* text = R"(
    let width = 16  let heads = 2  let layers = 2
    param tokens: Tensor<f32, 20, width>
    param qkv: Tensor<f32, layers, width, 3 * width>
    param up: Tensor<f32, layers, width, width>
    fn split(x) { x.unflatten(-1, [heads, width / heads]).transpose(1, 2) }
    fn forward(ids: Tensor<i64, ?, ?>) -> Tensor<f32, ?, ?, width> {
      let x = embedding(ids, tokens)
      for layer in 0..layers {
        let (q, k, v) = chunk(matmul(layer_norm(x), qkv[layer]), 3, axis = -1)
        x += attention(split(q), split(k), split(v), causal = true).transpose(1, 2).flatten(2)
        x += gelu(matmul(rms_norm(x), up[layer]))
      }
      x
    })";
  const auto blocks = [](const Weights& p, const Tensors& in) {
    Tensor x = embedding(in[0], p.at("tokens"));
    for (int layer = 0; layer < 2; ++layer) {
      Tensors parts = matmul(layer_norm(x), p.at("qkv")[layer]).chunk(3, -1);
      for (Tensor& part : parts) part = part.unflatten(-1, {2, 8}).transpose(1, 2);
      x += attention(parts[0], parts[1], parts[2], {.causal = true}).transpose(1, 2).flatten(2);
      x += gelu(matmul(rms_norm(x), p.at("up")[layer]));
    }
    return x.detach();
  };
  check_twins(parse_source(text), blocks, {tensor({{1, 19, 4}, {0, 7, 7}})});
}

TEST_CASE("twins: a program that is built ahead of time") {
  const Build build(parse_source(digits_program, {.bounds = {{"batch", 4}}}));
  build.compile(strictly("gcc"));
  for (const double scale : {1.0, 100.0}) build.check_against_jit({sample_f32({3, 64}, 1) * scale});
}

}  // namespace
