// Shaping the backward pass: custom gradients, recomputation, modes and frozen parameters.
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

using Tensors = std::vector<Tensor>;

Tensor straight_through(const Tensor& x) {
  return custom_grad(round(x), {x}, [](const Tensor& gradient) { return Tensors{gradient}; });
}

Tensor cube(const Tensor& x) {
  return custom_grad(x * x * x, {x}, [&](const Tensor& gradient) { return Tensors{gradient * 3 * x * x}; });
}

/// The gradients of a deep network, and the most memory that they took.
std::pair<std::vector<Values>, uint64_t> deep_gradients(bool recomputes) {
  const Runtime runtime;
  Tensors weights;
  for (unsigned block = 0; block < 8; ++block) weights.push_back(param(sample_f32({16, 16}, block) / 2));
  const auto step = jit([&](Tensor x) {
    for (const Tensor& w : weights) {
      const auto block = [&] {
        Tensor y = dropout(x, 0.25);
        for (int layer = 0; layer < 8; ++layer) y = tanh(matmul(y, w));
        return y;
      };
      x = recomputes ? recompute(block) : block();
    }
    return grad(sum(x), weights);
  });
  std::vector<Values> gradients;
  for (const Tensor& gradient : step(sample_f32({512, 16}, 9))) gradients.push_back(values(gradient));
  return {gradients, runtime.stats().peak_bytes};
}

}  // namespace

BACKEND_TEST("custom_grad: replaces the gradient and keeps the value") {
  const Tensor x = param(tensor({0.25, 1.75})), y = param(tensor({3.0, 4.0}));
  const auto f = [&] { return grad(sum(straight_through(x * 2) * y), {x, y}); };
  for (const Tensors& gradients : {f(), jit(f)()}) {
    CHECK(values(gradients[0]) == exactly({6, 8}));
    CHECK(values(gradients[1]) == exactly({0, 4}));
  }
  const Tensor clipped = custom_grad(
      x + y, {x, y}, [](const Tensor& gradient) { return Tensors{where(gradient > 3.5, 1, gradient.detach()), {}}; });
  CHECK(values(clipped) == exactly({3.25, 5.75}));
  const Tensors gradients = grad(sum(clipped * y.detach()), {x, y});
  CHECK(values(gradients[0]) == exactly({3, 1}));
  CHECK(values(gradients[1]) == exactly({0, 0}));
}

BACKEND_TEST("custom_grad: can be differentiated again") {
  const Tensor x = param(tensor(2.0)), slope = grad(cube(cube(x)), x);
  CHECK(slope.item<float>() == 9 * 256);
  CHECK(grad(slope, x).item<float>() == 72 * 128);
}

TEST_CASE("custom_grad: a backward function that is wrong throws") {
  const Tensor x = param(tensor({1.0, 2.0})), seen = zeros({2});
  const auto with = [&](const Backward& backward) { return custom_grad(x * 2, {x}, backward); };
  CHECK_FAILS(with([](const Tensor&) { return Tensors{}; }), ShapeError, "0 gradients for 1 inputs");
  CHECK_FAILS(with([](const Tensor& g) { return Tensors{g[0]}; }), ShapeError,
              "gradient 0 is [], but its input is [2]");
  CHECK_FAILS(with([](const Tensor& g) { return Tensors{g.cast(f16)}; }), DTypeError, "f16 != f32");
  CHECK_FAILS(with([](const Tensor& g) { return Tensors{g * g[0].item<float>()}; }), Error, "cannot be read");
  CHECK_FAILS(with([](const Tensor& g) { return Tensors{g * g.to_vector<float>()[0]}; }), Error, "cannot be read");
  CHECK_FAILS(with([&](const Tensor& g) { return seen.assign(g), Tensors{g}; }), Error, "cannot assign");
  CHECK(values(seen) == exactly({0, 0}));
}

TEST_CASE("recompute: gives the same gradients in a fraction of the memory") {
  const auto [expected, kept] = deep_gradients(false);
  const auto [gradients, peak] = deep_gradients(true);
  CHECK(gradients == expected);
  CHECK(peak * 3 < kept);
}

BACKEND_TEST("recompute: nests, survives a read, and can be differentiated again") {
  const Tensor x = param(tensor(2.0)), doubled = x * 2;
  const Tensor y = recompute([&] { return doubled * recompute([&] { return x * x; }); });
  CHECK(y.item<float>() == 16);
  const Tensor slope = grad(y, x);
  CHECK(slope.item<float>() == 24);
  CHECK(grad(slope, x).item<float>() == 24);
  CHECK(recompute([] { return tensor(3); }).item<int>() == 3);
}

BACKEND_TEST("modes: NoGrad cuts history, and ends with its scope") {
  const Tensor x = param(tensor(3.0));
  Tensor constant;
  {
    const NoGrad scope;
    constant = x * x;
    CHECK(!requires_grad(constant));
    CHECK_FAILS(grad(constant, x), Error, "NoGrad");
    const NoGrad off(false);
    CHECK(grad(x * x, x).item<float>() == 6);
  }
  CHECK(is_grad_enabled());
  CHECK(grad(constant * x, x).item<float>() == 9);
}

TEST_CASE("modes: each is part of a signature") {
  int traces = 0;
  const auto f = jit([&](const Tensor& x) {
    ++traces;
    return matmul(x, x) + (is_training() ? 1 : 0) + (is_grad_enabled() ? 2 : 0);
  });
  const Tensor x = tensor({2.0});
  for (int round = 0; round < 2; ++round) {
    CHECK(f(x).item<float>() == 7);
    const Evaluation evaluation;
    CHECK(f(x).item<float>() == 6);
    const NoGrad no_grad;
    CHECK(f(x).item<float>() == 4);
    const Autocast autocast;
    CHECK(f(x).dtype() == bf16);
  }
  CHECK(traces == 4);
  CHECK_FAILS(Autocast(i8), DTypeError, "bf16 or f16");
}

BACKEND_TEST("a frozen parameter stays as it is, also in a function that was traced before") {
  const Tensor a = param(tensor(1.0)), b = param(tensor(1.0));
  optim::SGD optimizer({a, b}, {.lr = 1});
  const auto step = jit([&] { optimizer.step(a + b); });
  step();
  set_requires_grad(a, false);
  step();
  optimizer.step(a + b);
  CHECK(values(concat({a.reshape({1}), b.reshape({1})})) == exactly({0, -2}));
  CHECK_FAILS(grad(a + b, a), Error, "is frozen");
  set_requires_grad(a, true);
  step();
  CHECK(a.item<float>() == -1);
  CHECK_FAILS(set_requires_grad(a * 2, false), Error, "no parameter");
}
