// Gradients against central differences in f64.
#include <functional>

#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

using Differentiable = std::function<Tensor(const Tensor&)>;

/// Weighted, so that no error hides in a sum that is constant, as that of a softmax is.
Tensor loss_of(const Differentiable& function, const Tensor& x) {
  const Tensor y = function(x);
  return sum(y * sample(y.shape(), 99));
}

std::vector<double> differences(const Differentiable& function, const Tensor& x) {
  constexpr double step = 1e-6;
  const std::vector<double> centre = x.to_vector<double>();
  const auto moved = [&](size_t position, double by) {
    std::vector<double> point = centre;
    point[position] += by;
    return loss_of(function, param(tensor(point, x.shape()))).item<double>();
  };
  std::vector<double> slopes(centre.size());
  for (size_t i = 0; i < slopes.size(); ++i) slopes[i] = (moved(i, step) - moved(i, -step)) / (2 * step);
  return slopes;
}

/// The first derivative, and the second.
void check_gradient(const std::string& name, const Differentiable& function, const Tensor& at) {
  CAPTURE(name);
  const Differentiable slope = [&](const Tensor& x) { return grad(loss_of(function, x), x); };
  const Differentiable curved = [&](const Tensor& x) { return grad(pow(loss_of(function, x), 2), x); };
  const Tensor x = param(at);
  CHECK(slope(x).shape() == at.shape());
  CHECK(values(slope(x)) == near(differences(function, at), 1e-6));
  CHECK(values(grad(loss_of(curved, x), x)) == near(differences(curved, at), 1e-5));
}

#define CHECK_GRADIENT(at, ...) check_gradient(#__VA_ARGS__, [&](const Tensor& x) { return __VA_ARGS__; }, at)

}  // namespace

TEST_CASE("grad: functions that are made of several sides, or have a gradient of their own") {
  const Runtime runtime(interpreter());
  const Tensor unit = sample({2, 3}, 1, 0.1, 0.9), wide = sample({2, 3}, 2, -4, 4);
  CHECK_GRADIENT(unit, exp2(x) + expm1(x) + log2(x) + log10(x) + log1p(x) + erfc(x) + logit(x) + reciprocal(x));
  CHECK_GRADIENT(unit, tan(x) + asin(x) * acos(x) + atan(x) + sinh(x) * cosh(x) + asinh(x) + acosh(x + 1) + atanh(x));
  CHECK_GRADIENT(wide,
                 atan2(x, x[0]) + hypot(x, x[1]) + logaddexp(x, x[0]) + xlogy(x, abs(x[1])) + fmod(x * 3, x[0] + 5));
  CHECK_GRADIENT(wide, softplus(x) + mish(x) + selu(x) + celu(x, 2) + log_sigmoid(x) + hardswish(x) + softsign(x));
  CHECK_GRADIENT(zeros({1}, f64), log_sigmoid(x) + logaddexp(x, 0));
  CHECK_GRADIENT(wide, stddev(x, 1) + norm(x, 2, 1) + norm(x, 2.5, 1));
  CHECK_GRADIENT(wide, logcumsumexp(x, 1) + cummax(x, 0).values);
  CHECK_GRADIENT(tensor({{2.0, 0.0, 3.0, 0.5}, {0.0, 1.5, 0.0, 2.0}}).cast(f64), cumprod(x, 1));
}

TEST_CASE("grad: functions of one tensor") {
  const Runtime runtime(interpreter());
  const Tensor any = sample({5}, 1, -2, 2), positive = sample({5}, 2, 0.2, 3);
  Tensor (*const total[])(const Tensor&) = {exp,   sin,     cos,  tanh, erf, abs,  floor,    ceil,
                                            round, sigmoid, relu, silu, elu, gelu, gelu_tanh};
  for (size_t i = 0; i < std::size(total); ++i) check_gradient(std::to_string(i), total[i], any);
  CHECK_GRADIENT(positive, log(x));
  CHECK_GRADIENT(positive, sqrt(x));
  CHECK_GRADIENT(positive, -rsqrt(x));
  for (const double power : {0., 1., 2., 3., 0.5, -0.5, -1., -2., 1.7}) CHECK_GRADIENT(positive, pow(x, power));
  CHECK_GRADIENT(any, pow(2.5, x));
}

TEST_CASE("grad: functions of two tensors, which broadcast") {
  const Runtime runtime(interpreter());
  using Binary = Tensor (*)(const Operand&, const Operand&);
  const Binary all[] = {operator+, operator-, operator*, operator/, operator%, floor_div, maximum, minimum};
  const Tensor at = sample({3, 2}, 3, 0.3, 2);
  for (const Binary function : all) {
    CHECK_GRADIENT(at, function(x.slice(1, 0, 1), x[0] * 0.7));
    CHECK_GRADIENT(at, function(x[1][1] * 0.9, x));
  }
  CHECK_GRADIENT(at, pow(x, x[0]));
  CHECK_GRADIENT(at, where(x > 1, x[0], x[1][0] * 2));
  CHECK_GRADIENT(at, where(x[0][0] > 1, x, x * x));
}

TEST_CASE("grad: movement and indexing") {
  const Runtime runtime(interpreter());
  const Tensor at = sample({2, 5}, 4);
  CHECK_GRADIENT(at, x.reshape({5, 1, 2}).permute({2, 0, 1}).expand({2, 2, 5, 3}));
  CHECK_GRADIENT(at, x.flip({0, 1}).slice(1, 1, 5, 3).transpose(0, 1).clone());
  CHECK_GRADIENT(at, pad(x, {{1, 2}, {-1, 1}}, 3));
  CHECK_GRADIENT(at, pad(x, {{0, 0}, {2, -3}}));
  CHECK_GRADIENT(at, concat({x, x.slice(1, 0, 0), ones({2, 1}, f64), x.slice(1, 2, 4)}, 1));
  CHECK_GRADIENT(at, concat(std::vector(20, x[1])));
  CHECK_GRADIENT(at, take(x, tensor({{4, 4}, {-1, 0}}), 1));
  CHECK_GRADIENT(at, take(x, tensor({1, 1, 1})));
  CHECK_GRADIENT(at, gather(x, 1, tensor({{2, 2, 0}})));
}

TEST_CASE("grad: reductions") {
  const Runtime runtime(interpreter());
  const Tensor at = sample({2, 3, 2}, 5, 0.5, 2);
  using Reduction = Tensor (*)(const Tensor&, const Axes&, bool);
  const Reduction all[] = {sum, prod, mean, max, min, var, logsumexp};
  for (size_t i = 0; i < std::size(all); ++i) {
    CAPTURE(i);
    CHECK_GRADIENT(at, all[i](x, 1, false));
    CHECK_GRADIENT(at, all[i](x, {-1, 0}, true));
  }
  CHECK_GRADIENT(at, cumsum(x, 1));
  CHECK_GRADIENT(sample({2}, 6), cumsum(x.expand({150, 2}).reshape({-1}), 0) / 300);
  CHECK_GRADIENT(tensor(std::vector<double>{2, 0, 3, 0, 0, 5, 0, 0, 0, 1, 2, 4}, {4, 3}), prod(x, 1));
}

TEST_CASE("grad: matmul") {
  const Runtime runtime(interpreter());
  const std::pair<Shape, Shape> all[] = {{{2, 3}, {3, 4}}, {{3}, {3}},          {{3}, {2, 3, 2}},
                                         {{2, 2, 3}, {3}}, {{2, 2, 3}, {3, 2}}, {{2, 1, 2, 3}, {2, 3, 1}}};
  for (const auto& [left, right] : all) {
    const Tensor a = sample(left, 7), b = sample(right, 8);
    CHECK_GRADIENT(a, matmul(x, b));
    CHECK_GRADIENT(b, matmul(a, x));
  }
}

TEST_CASE("grad: conv2d") {
  const Runtime runtime(interpreter());
  const ConvOptions all[] = {
      {}, {.stride = 2, .padding = 1}, {.stride = {3, 1}, .padding = {0, 3}, .dilation = {1, 2}, .groups = 2}};
  for (const ConvOptions& options : all) {
    const Tensor image = sample({2, 2, 4, 3}, 9), filters = sample({4, 2 / options.groups, 3, 2}, 10);
    CHECK_GRADIENT(image, conv2d(x, filters, options));
    CHECK_GRADIENT(filters, conv2d(image, x, options));
  }
}

TEST_CASE("grad: pooling, normalisation and losses") {
  const Runtime runtime(interpreter());
  const Tensor image = sample({1, 5, 4}, 11), rows = sample({3, 4}, 12, -3, 3);
  const PoolOptions all[] = {{}, {.stride = 1}, {.stride = {2, 3}, .padding = 1}};
  for (const PoolOptions& options : all) {
    CHECK_GRADIENT(image, max_pool2d(x, {3, 2}, options));
    CHECK_GRADIENT(image, avg_pool2d(x, {3, 2}, options));
  }
  CHECK_GRADIENT(rows, softmax(x, 0));
  CHECK_GRADIENT(rows, log_softmax(x));
  CHECK_GRADIENT(rows, layer_norm(x));
  CHECK_GRADIENT(rows, manual_seed(1), dropout(x, 0.5));
  CHECK_GRADIENT(rows, cross_entropy(x, tensor({3, -100, 0})));
  CHECK_GRADIENT(rows, cross_entropy(x, softmax(x * x)));
}

TEST_CASE("grad: random compositions") {
  const Runtime runtime(interpreter());
  using Step = Tensor (*)(const Tensor&, const Tensor&);
  const std::vector<Step> steps{
      [](const Tensor& a, const Tensor& b) { return tanh(a) * b; },
      [](const Tensor& a, const Tensor& b) { return matmul(a, b.transpose(0, 1)) / 2; },
      [](const Tensor& a, const Tensor& b) { return softmax(a, 0) + b[1]; },
      [](const Tensor& a, const Tensor& b) { return gelu(a - mean(b, 1, true)); },
      [](const Tensor& a, const Tensor& b) { return take(a, tensor({2, 0, 2}), 1) - sin(b.flip(0)); },
      [](const Tensor& a, const Tensor& b) { return cumsum(a, 1) / (1 + b * b); },
      [](const Tensor& a, const Tensor& b) { return sigmoid(a).realize() * logsumexp(b, 0); },
  };
  for (unsigned seed = 0; seed < 12; ++seed) {
    const auto composition = [&](const Tensor& x) {
      std::mt19937 generator(seed);
      std::vector<Tensor> made{x};
      for (int i = 0; i < 5; ++i) {
        const Step step = steps[generator() % steps.size()];
        made.push_back(step(made.back(), made[generator() % made.size()]));
      }
      return made.back();
    };
    check_gradient(std::to_string(seed), composition, sample({3, 3}, seed));
  }
}

BACKEND_TEST("grad: at ties and kinks, as in PyTorch") {
  const Tensor x = param(tensor({0., 0., -1.}));
  const auto slope = [&](const Tensor& y) { return values(grad(sum(y), x) + 0); };
  CHECK(slope(relu(x)) == exactly({0, 0, 0}));
  CHECK(slope(abs(x)) == exactly({0, 0, -1}));
  CHECK(slope(max(x)) == exactly({0.5, 0.5, 0}));
  CHECK(slope(maximum(x, 0)) == exactly({0.5, 0.5, 0}));
  CHECK(slope(max_pool2d(x.reshape({1, 3}), {1, 3})) == exactly({1, 0, 0}));
  CHECK(slope(pow(x, 0)) == exactly({0, 0, 0}));
  CHECK(slope(elu(x + 1000) + sigmoid(x - 1000)) == exactly({1, 1, 1}));
  CHECK(slope(x.cast(widest_float()) * 2 + x.cast(bf16) + x.cast(i32)) == exactly({3, 3, 3}));
  CHECK(grad(sum(x.cast(is_approximate() ? f16 : f64)), x).dtype() == f32);
}

TEST_CASE("grad: a network's gradients are the same compiled as interpreted") {
  const auto gradients = [] {
    const Tensor filters = param(sample_f32({4, 1, 3, 3}, 1)), table = param(sample_f32({5, 36}, 2));
    const Tensor image = param(sample_f32({3, 2, 12, 6}, 3));
    const Tensor features = relu(conv2d(image, filters, {.stride = {2, 1}, .padding = 1, .groups = 2}));
    const Tensor rows = layer_norm(max_pool2d(features, 3, {.stride = 2, .padding = 1}).reshape({3, -1}));
    const Tensor logits = matmul(rows, take(table, tensor({4, 0, 4, 1})).transpose(0, 1));
    std::vector<Tensor> all = grad(cross_entropy(logits, tensor({0, 3, 1})), {filters, table, image});
    for (Tensor& gradient : all) gradient = gradient.reshape({-1});
    return within_contract(concat(all));
  };
  const Values compiled = gradients();
  const Runtime runtime(interpreter());
  CHECK(compiled == gradients());
}
