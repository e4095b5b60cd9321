// Each operation's values, against plain C++ or literals.
#include <numbers>
#include <numeric>

#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

struct Function {
  std::string name;
  Tensor (*ours)(const Tensor&);
  double (*reference)(double);
};

const Function functions[] = {
    {"exp", exp, std::exp},
    {"log", log, std::log},
    {"sqrt", sqrt, std::sqrt},
    {"sin", sin, std::sin},
    {"cos", cos, std::cos},
    {"tanh", tanh, std::tanh},
    {"erf", erf, std::erf},
    {"abs", abs, std::fabs},
    {"floor", floor, std::floor},
    {"ceil", ceil, std::ceil},
    {"round", round, std::nearbyint},
    {"rsqrt", rsqrt, [](double x) { return 1 / std::sqrt(x); }},
    {"sigmoid", sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
    {"relu", relu, [](double x) { return x < 0 ? 0 : x; }},
    {"silu", silu, [](double x) { return x / (1 + std::exp(-x)); }},
    {"elu", elu, [](double x) { return x > 0 ? x : std::expm1(x); }},
    {"gelu", gelu, [](double x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2)); }},
    {"gelu_tanh", gelu_tanh,
     [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))); }},
};

/// Reads elements by position. Those out of range are zero, as padding is.
struct Grid {
  explicit Grid(const Tensor& tensor) : data(tensor.to_vector<double>()) {
    for (const Dim& extent : tensor.shape()) extents.push_back(extent.value());
  }

  double operator()(std::initializer_list<int64_t> place) const {
    int64_t offset = 0;
    for (size_t axis = 0; const int64_t position : place) {
      if (position < 0 || position >= extents[axis]) return 0;
      offset = offset * extents[axis++] + position;
    }
    return data[offset];
  }

  std::vector<double> data;
  std::vector<int64_t> extents;
};

/// Calls `visit` with each position of a box of up to four axes, in row-major order.
template <class F>
void for_each_place(std::array<int64_t, 4> box, F visit) {
  for (int64_t i = 0; i < box[0] * box[1] * box[2] * box[3]; ++i) {
    visit(i / box[3] / box[2] / box[1], i / box[3] / box[2] % box[1], i / box[3] % box[2], i % box[3]);
  }
}

std::vector<double> convolved(const Grid& x, const Grid& w, const ConvOptions& options) {
  const auto place = [&](int axis, int64_t window, int64_t tap) {
    return window * options.stride[axis] + tap * options.dilation[axis] - options.padding[axis];
  };
  const auto count = [&](int axis) {
    const int64_t room = x.extents[axis + 2] + options.padding[axis] - place(axis, 0, w.extents[axis + 2] - 1) - 1;
    return room / options.stride[axis] + 1;
  };
  std::vector<double> result;
  for_each_place({x.extents[0], w.extents[0], count(0), count(1)}, [&](auto image, auto filter, auto row, auto column) {
    const int64_t first_channel = filter / (w.extents[0] / options.groups) * w.extents[1];
    double& total = result.emplace_back();
    for_each_place({1, w.extents[1], w.extents[2], w.extents[3]}, [&](auto, auto channel, auto i, auto j) {
      total += w({filter, channel, i, j}) * x({image, first_channel + channel, place(0, row, i), place(1, column, j)});
    });
  });
  return result;
}

}  // namespace

BACKEND_TEST("operations: creation") {
  CHECK(values(tensor({{{1, 2}}, {{3, 4}}})) == exactly({1, 2, 3, 4}));
  CHECK(tensor({{{{{1., 2.}}, {{3., 4.}}}}}).shape() == Shape{1, 1, 2, 1, 2});
  CHECK(tensor({7}).shape() == Shape{1});
  CHECK(tensor(7).shape() == Shape{});
  CHECK(tensor(std::vector{true, false}, {-1, 1}).to_vector<bool>() == std::vector{true, false});
  CHECK(tensor(INT64_MAX).item<int64_t>() == INT64_MAX);
  CHECK(tensor(UINT64_MAX).item<uint64_t>() == UINT64_MAX);
  CHECK(values(concat({zeros({1}), ones({1}), full({2}, 2.5), arange(3, f32)})) == exactly({0, 1, 2.5, 2.5, 0, 1, 2}));
  if (!is_approximate()) CHECK(full({}, 0.1, f64).item<double>() == 0.1);
  CHECK(full({}, -1, u8).item<int>() == 255);
  CHECK(arange(0).to_vector<int>().empty());
}

BACKEND_TEST("operations: functions of one tensor") {
  const std::vector<double> points{-inf, -100, -2.5, -1.5, -0.25, -0., 0, 0x1p-20, 0.5, 1, 2.5, 7.75, 80, inf, NAN};
  for (const DType dtype : {f32, widest_float()}) {
    const Tensor x = precise(points).cast(dtype).realize();
    std::vector<Tensor> results;
    for (const Function& function : functions) results.push_back(function.ours(x));
    realize(results);
    for (size_t i = 0; const Function& function : functions) {
      CAPTURE(function.name);
      std::vector<double> expected(points.size());
      std::ranges::transform(points, expected.begin(), function.reference);
      CHECK(values(results[i++]) == near(expected, dtype == f32 ? 1e-6 : 1e-14));
    }
  }
  const Tensor whole = tensor({-2, 3});
  CHECK(values(concat({abs(whole), floor(whole), ceil(whole), round(whole), relu(whole), ~whole})) ==
        exactly({2, 3, -2, 3, -2, 3, -2, 3, 0, 3, 1, -4}));
}

BACKEND_TEST("operations: arithmetic broadcasts, and takes numbers on either side") {
  const Tensor a = tensor({{6.}, {-3.}}), b = tensor({2., 4.});
  CHECK(values(concat({a + b, a - b, a * b, a / b})) ==
        exactly({8, 10, -1, 1, 4, 2, -5, -7, 12, 24, -6, -12, 3, 1.5, -1.5, -0.75}));
  CHECK(values(concat({1 - b, b - 1, 8 / b, 5 % b, floor_div(7, b), maximum(3, b), minimum(b, 3), -b})) ==
        exactly({-1, -3, 1, 3, 4, 2, 1, 1, 3, 1, 3, 4, 2, 3, -2, -4}));
  CHECK(values(tensor({1, 7}) / 2) == exactly({0.5, 3.5}));
  const Tensor odd = tensor({not_a_number, 1.});
  CHECK(values(concat({maximum(odd, 2), minimum(odd.flip(0), odd)})) == exactly({NAN, 2, NAN, NAN}));
  CHECK(values(where(a > 0, b, -1)) == exactly({2, 4, -1, -1}));
  CHECK(values(where(tensor({true, false}), 1, 0.5)) == exactly({1, 0.5}));
  CHECK(values(where(tensor(false), tensor(1), b)) == exactly({2, 4}));
}

BACKEND_TEST("operations: powers") {
  const Tensor x = tensor({0.25, 4.});
  for (const double power : {0., 1., 2., 3., 0.5, -0.5, -1., -2., 1.7}) {
    CHECK(values(pow(x, power)) == near({std::pow(0.25, power), std::pow(4, power)}, 1e-6));
  }
  CHECK(values(pow(2, x)) == near({std::pow(2, 0.25), 16}, 1e-6));
  CHECK(values(pow(tensor({-2., -2., 0.}), tensor({3., 0.5, 0.}))) == exactly({-8, NAN, 1}));
  CHECK(values(pow(tensor({-3, 2, 1, -1}), tensor({3, -1, -2, -3}))) == exactly({-27, 0, 1, -1}));
}

BACKEND_TEST("operations: comparisons and logic") {
  const Tensor x = tensor({1., 2., 3., not_a_number});
  CHECK(values(concat({(x < 2), x <= 2, (x > 2), 2 >= x, x == 2, x != 2})) ==
        exactly({1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0, 1, 1}));
  const Tensor p = tensor({false, true, true}), q = tensor({false, false, true}), bits = tensor({12});
  CHECK(values(concat({p & q, p | q, p ^ q, ~p, p + q, p * q, q < p})) ==
        exactly({0, 0, 1, 0, 1, 1, 0, 1, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1, 0, 1, 0}));
  CHECK(values(concat({bits & 10, bits | 10, 10 ^ bits})) == exactly({8, 14, 6}));
  const Tensor bytes = tensor(std::vector<uint8_t>{44}, {1});
  CHECK(values(concat({bytes == 300, bytes > -1, bytes < zeros({256}).size(0)})) == exactly({0, 1, 1}));
}

BACKEND_TEST("operations: movement") {
  const Tensor x = tensor({{0, 1, 2}, {3, 4, 5}});
  CHECK(x.reshape({-1, 2}).shape() == Shape{3, 2});
  CHECK(values(x.transpose(0, -1).reshape({6})) == exactly({0, 3, 1, 4, 2, 5}));
  CHECK(values(arange(8).reshape({2, 2, 2}).permute({2, 0, 1})) == exactly({0, 2, 4, 6, 1, 3, 5, 7}));
  CHECK(values(x[-1].expand({2, -1})) == exactly({3, 4, 5, 3, 4, 5}));
  CHECK(values(x.flip({0, 1})) == exactly({5, 4, 3, 2, 1, 0}));
  CHECK(values(x.slice(1, INT64_MIN, INT64_MAX, 2)) == exactly({0, 2, 3, 5}));
  CHECK(values(x.slice(1, -2, 3, INT64_MAX)) == exactly({1, 4}));
  CHECK(x.slice(1, 2, 1).shape() == Shape{2, 0});
  CHECK(values(pad(x, {{1, 0}, {-1, 1}}, 9)) == exactly({9, 9, 9, 1, 2, 9, 4, 5, 9}));
  CHECK(values(pad(zeros({0}), {{1, 1}}, 9)) == exactly({9, 9}));
  CHECK(values(concat({x, x.slice(1, 0, 0), x.slice(1, 0, 1) * 0.5}, -1)) == exactly({0, 1, 2, 0, 3, 4, 5, 1.5}));
  std::vector<Tensor> parts;
  parts.reserve(40);
  for (int i = 0; i < 40; ++i) parts.push_back(tensor({i}));
  CHECK(values(concat(parts)) == values(arange(40)));
}

BACKEND_TEST("operations: take and gather") {
  const Tensor x = tensor({{0, 1, 2}, {3, 4, 5}}), picked = take(x, tensor({{2, 2}, {0, -2}}).cast(i8), 1);
  CHECK(picked.shape() == Shape{2, 2, 2});
  CHECK(values(picked) == exactly({2, 2, 0, 1, 5, 5, 3, 4}));
  CHECK(values(take(x, tensor(1))) == exactly({3, 4, 5}));
  CHECK(take(x, zeros({0}, i64)).realize().shape() == Shape{0, 3});
  CHECK(values(take(zeros({0}), zeros({0}, i64))) == exactly({}));
  CHECK(values(gather(x, 0, tensor({{1, 0}}))) == exactly({3, 1}));
}

BACKEND_TEST("operations: reductions") {
  const Tensor x = tensor({{1., 5., 5.}, {4., -2., 1.}});
  const auto all = [](const std::vector<Tensor>& results) {
    std::vector<Tensor> flat;
    flat.reserve(results.size());
    for (const Tensor& result : results) flat.push_back(result.reshape({-1}));
    return values(concat(flat));
  };
  CHECK(all({sum(x), prod(x), max(x), min(x), argmax(x), argmin(x)}) == exactly({14, -200, 5, -2, 1, 4}));
  CHECK(all({sum(x, 0), prod(x, -1), max(x, 1), argmax(x, 1), argmin(x, 0)}) ==
        exactly({5, 3, 6, 25, -8, 5, 4, 1, 0, 0, 1, 1}));
  CHECK(all({mean(x), var(x), var(x, 1), logsumexp(x * 100, 0), logsumexp(x[0])}) ==
        near({14 / 6., 118 / 15., 16 / 3., 9, 400, 500, 500, std::log(std::exp(1) + 2 * std::exp(5))}));
  CHECK(values(sum(x, {})) == values(x));
  CHECK(sum(x, {0, 1}, true).shape() == Shape{1, 1});
  CHECK(all({sum(x > 1), max(x > 4), min(x > 4), sum(full({300}, 255, u8)), argmax(tensor(3))}) ==
        exactly({3, 1, 0, 76500, 0}));
  const Tensor none = zeros({0});
  CHECK(all({prod(none), mean(none), var(tensor({1.})), logsumexp(none), logsumexp(tensor({{-inf}, {inf}}), 1)}) ==
        exactly({1, NAN, NAN, -inf, -inf, inf}));
  CHECK(max(zeros({0, 3}), 1).realize().shape() == Shape{0});
}

BACKEND_TEST("operations: cumsum") {
  CHECK(values(cumsum(tensor({{1., 2.}, {3., 4.}}), 0)) == exactly({1, 2, 4, 6}));
  CHECK(values(cumsum(tensor({true, true, false}), -1)) == exactly({1, 2, 2}));
  CHECK(values(cumsum(zeros({0}), 0)) == exactly({}));
  std::vector<double> expected = values(arange(70001)).all;
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  CHECK(values(cumsum(arange(70001), 0)) == exactly(expected));
}

BACKEND_TEST("operations: matmul") {
  const Tensor a = sample_f32({2, 1, 5, 301}, 1), b = sample_f32({3, 301, 7}, 2);
  const Grid left(a), right(b);
  std::vector<double> expected;
  for_each_place({2, 3, 5, 7}, [&](auto outer, auto inner, auto row, auto column) {
    double& total = expected.emplace_back();
    for (int k = 0; k < 301; ++k) total += left({outer, 0, row, k}) * right({inner, k, column});
  });
  CHECK(matmul(a, b).shape() == Shape{2, 3, 5, 7});
  CHECK(values(matmul(a, b)) == near(expected));
  const Tensor m = tensor({{1, 2}, {3, 4}}), v = tensor({5, 6});
  CHECK(values(concat({matmul(m, v), matmul(v, m)})) == exactly({17, 39, 23, 34}));
  CHECK(matmul(v, v).shape() == Shape{});
  CHECK(values(matmul(ones({1, 1000}, bf16), ones({1000}, bf16))) == exactly({1000}));
}

BACKEND_TEST("operations: conv2d") {
  const Tensor x = sample_f32({2, 4, 9, 8}, 1);
  const ConvOptions all[] = {{.stride = {1, 1}, .padding = {0, 0}, .dilation = {1, 1}},
                             {.stride = {2, 3}, .padding = {1, 4}, .dilation = {2, 1}, .groups = 2},
                             {.stride = {1, 1}, .padding = {1, 1}, .dilation = {1, 2}, .groups = 4}};
  for (const ConvOptions& options : all) {
    const Tensor w = sample_f32({8, 4 / options.groups, 3, 2}, 2);
    CHECK(values(conv2d(x, w, options)) == near(convolved(Grid(x), Grid(w), options)));
  }
  CHECK(conv2d(x[0], ones({5, 4, 3, 3}), {.stride = 2, .padding = 1}).shape() == Shape{5, 5, 4});
  CHECK(values(conv2d(zeros({0, 1, 3, 3}), ones({1, 1, 2, 2}))) == exactly({}));
}

BACKEND_TEST("operations: pooling") {
  const Tensor x = tensor({{{{-1., -2., -3.}, {-4., -5., -6.}, {-7., -8., 9.}}}});
  CHECK(values(max_pool2d(x, 2)) == exactly({-1}));
  CHECK(values(max_pool2d(x, 2, {.stride = 1})) == exactly({-1, -2, -4, 9}));
  CHECK(values(max_pool2d(x.cast(i8), 2, {.padding = 1})) == exactly({-1, -2, -4, 9}));
  CHECK(values(max_pool2d(x > 0, {3, 1})) == exactly({0, 0, 1}));
  CHECK(values(max_pool2d(sqrt(x), 3)) == exactly({NAN}));
  CHECK(values(avg_pool2d(x, 2, {.padding = 1})) == exactly({-0.25, -1.25, -2.75, -2.5}));
}

BACKEND_TEST("operations: softmax, layer_norm and cross_entropy") {
  const Tensor x = tensor({{1001., 1002., 1003.}, {0., -inf, 0.}});
  const double spread = std::log(1 + std::exp(-1) + std::exp(-2)), half = std::log(0.5);
  CHECK(values(log_softmax(x)) == near({-2 - spread, -1 - spread, -spread, half, -inf, half}));
  CHECK(values(softmax(x)) == near({0.09003057, 0.24472847, 0.66524096, 0.5, 0, 0.5}));
  CHECK(values(softmax(x, 0)) == exactly({1, 1, 1, 0, 0, 0}));
  CHECK(values(softmax(zeros({2, 0}))) == exactly({}));
  const double unit = 1 / std::sqrt(2 / 3. + 1e-5);
  CHECK(values(layer_norm(x[0])) == near({-unit, 0, unit}));
  CHECK(values(cross_entropy(x, tensor({1, 0}))) == near({(1 + spread - half) / 2}));
  CHECK(values(cross_entropy(x, tensor({2, -100}))) == near({spread}));
  CHECK(values(cross_entropy(x[0], tensor({0.5, 0., 0.5}))) == near({1 + spread}));
  CHECK(values(cross_entropy(x.transpose(0, 1).reshape({1, 3, 2}), tensor({{2, 2}}).cast(u8))) ==
        near({(spread - half) / 2}));
}

BACKEND_TEST("operations: random numbers") {
  const Tensor uniform = rand({40000}).realize(), normal = randn({40000}).realize();
  CHECK(min(uniform).item<float>() >= 0);
  CHECK(max(uniform).item<float>() < 1);
  CHECK(max(rand({40000}, bf16)).item<float>() < 1);
  CHECK(values(concat({mean(uniform, 0, true), 12 * var(uniform, 0, true), mean(normal, 0, true), var(normal, 0, true),
                       mean(pow(normal, 4), 0, true) / 3})) == near({0.5, 1, 0, 1, 1}, 0.05));
  const Tensor dropped = dropout(ones({40000}), 0.75).realize();
  CHECK(sum((dropped == 0) | (dropped == 4)).item<int>() == 40000);
  CHECK(values(mean(dropped)) == near({1}, 0.05));
  CHECK(values(concat({dropout(ones({2}), 0), dropout(ones({2}), 1)})) == exactly({1, 1, 0, 0}));
}

TEST_CASE("operations: a draw depends on the seed and on program order, not on the backend or the order of reads") {
  const Runtime runtime({.seed = 11});
  const Tensor first = randn({9}), second = randn({9});
  const Values later = within_contract(second), earlier = within_contract(first);
  const Runtime other(interpreter());
  CHECK(values(randn({9})) != earlier);
  manual_seed(11);
  CHECK(values(randn({9})) == earlier);
  CHECK(values(randn({9})) == later);
}
