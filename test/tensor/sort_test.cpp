// Sorting, einsum and random draws: what PyTorch's fixtures cannot say.
#include <numeric>

#include "io/memory_cap.h"
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

/// With many ties, and with the extremes that padding might be mistaken for.
Tensor unordered(const Shape& shape, DType dtype) {
  const Tensor x = sample(shape, 7, -20, 20);
  return where(x > 19, not_a_number, where(x > 18, inf, where(x < -19, -inf, round(x)))).cast(dtype).realize();
}

/// The first `count` positions of each row, sorted stably on the host.
Values expected_order(const Tensor& x, int64_t count, bool descending) {
  const std::vector<double> all = x.to_vector<double>();
  const int64_t length = x.size(-1).value();
  std::vector<double> orders;
  for (auto row = all.begin(); row != all.end(); row += length) {
    std::vector<int64_t> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](int64_t i, int64_t j) {
      const double a = row[descending ? j : i], b = row[descending ? i : j];
      return a == b || (std::isnan(a) && std::isnan(b)) ? i < j : a < b || std::isnan(b);
    });
    orders.insert(orders.end(), order.begin(), order.begin() + count);
  }
  return exactly(orders);
}

/// Whether the draws fit these weights: no choice of weight 0 is drawn, and each count is within 4.5 deviations.
bool follows(const Tensor& draws, const std::vector<double>& weights) {
  const std::vector<int64_t> all = draws.to_vector<int64_t>();
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0), trials = static_cast<double>(all.size());
  int64_t counted = 0;
  for (int64_t choice = 0; choice < std::ssize(weights); ++choice) {
    const double chance = weights[choice] / total;
    const int64_t count = std::ranges::count(all, choice);
    if (std::abs(static_cast<double>(count) - trials * chance) > 4.5 * std::sqrt(trials * chance * (1 - chance)))
      return false;
    counted += count;
  }
  return counted == std::ssize(all);
}

}  // namespace

TEST_CASE("sort: every dtype and length is ordered stably") {
  const Runtime runtime(interpreter());
  for (const DType dtype : {bool_, i8, i32, i64, u8, u32, u64, f8e5m2, f16, bf16, f32, f64}) {
    CAPTURE(dtype);
    const Tensor x = unordered({2, 70}, dtype);
    CHECK(values(argsort(x)) == expected_order(x, 70, false));
    CHECK(values(topk(x, 4).indices) == expected_order(x, 4, true));
  }
  for (const int length : {1, 2, 32, 33, 64, 65, 129, 300}) {
    CAPTURE(length);
    const Tensor x = unordered({length}, length % 2 == 0 ? f32 : f64);
    CHECK(values(argsort(x, 0, {.descending = true})) == expected_order(x, length, true));
    const int k = (length + 19) / 20;
    CHECK(values(topk(x, k, 0, {.largest = false}).indices) == expected_order(x, k, false));
  }
  const Tensor equal = full({200}, not_a_number);
  CHECK(values(topk(equal, 3, 0, {.largest = false}).indices) == exactly({0, 1, 2}));
  CHECK(values(argsort(tensor({INT64_MAX, INT64_MAX - 1, INT64_MIN}))) == exactly({2, 1, 0}));
}

TEST_CASE("sort: its passes share their kernels, in a trace and with a symbolic length too") {
  const auto traced = jit([](const Tensor& x) { return argsort(x); }, {.dynamic = {{.axis = 1, .max = 40'000}}});
  std::vector<Tensor> inputs;
  const Tensor data = sample_f32({2, 40'000}, 1);
  for (const int length : {40'000, 1, 777}) inputs.push_back(data.narrow(1, 0, length).realize());
  const Stats before = stats();
  for (const Tensor& x : inputs) CHECK(values(traced(x)) == expected_order(x, x.size(1).value(), false));
  constexpr uint64_t passes = 11;
  CHECK(stats().kernels_compiled - before.kernels_compiled <= 9);
  CHECK(stats().kernels_launched - before.kernels_launched <= inputs.size() * (2 * passes + 6));
}

TEST_CASE("sort: topk of a vocabulary") {
  const Tensor logits = sample_f32({2, 50'257}, 2);
  CHECK(values(topk(logits, 50).indices) == expected_order(logits, 50, true));
}

TEST_CASE("sort: selections take symbolic extents") {
  const Runtime runtime(interpreter());
  const auto function = [](const Tensor& x) {
    return concat({topk(x, 2).values, median(x, 0, true).values, searchsorted(sort(x).values, x)});
  };
  const auto traced = jit(function, {.dynamic = {{.max = 100, .min = 2}}});
  for (const int length : {2, 37, 96, 100}) {
    const Tensor x = sample({length}, 3);
    CHECK(values(traced(x)) == values(function(x)));
  }
}

TEST_CASE("sort: scalars, empty axes and mistakes") {
  const Runtime runtime(interpreter());
  const Tensor x = zeros({2, 3});
  CHECK(sort(tensor(4.0)).values.shape() == Shape{});
  CHECK(values(sort(tensor(4.0)).values) == exactly({4}));
  CHECK(sort(zeros({2, 0})).values.realize().shape() == Shape{2, 0});
  CHECK(topk(zeros({0, 200}), 2).indices.realize().shape() == Shape{0, 2});
  CHECK(topk(zeros({200}), 0).values.realize().shape() == Shape{0});
  CHECK(values(median(zeros({0}))) == exactly({not_a_number}));
  CHECK(values(median(tensor({4, 1, 3, 2}))) == exactly({2}));
  CHECK(values(searchsorted(zeros({0}), ones({2}))) == exactly({0, 0}));
  CHECK_FAILS(sort(x, 2), ShapeError, "sort: there is no axis 2 in [2, 3]");
  CHECK_FAILS(topk(x, 4), ShapeError, "topk: k must be from 0 to 3 for axis 1 of [2, 3], not 4");
  CHECK_FAILS(kthvalue(x, 0), ShapeError, "kthvalue: k must be from 1 to 3");
  CHECK_FAILS(median(zeros({2, 0}), 1), ShapeError, "median: an empty axis");
  CHECK_FAILS(searchsorted(x, zeros({3, 3})), ShapeError, "searchsorted: [2, 3] must be a vector, or agree");
}

TEST_CASE("einsum: pairs are chosen so that no outer product is formed") {
  // Taken from the left, this chain would hold 10^10 elements.
  const Runtime runtime({.max_memory_mb = 32, .device = "cpu", .cpu_backend = "interp"});
  const Tensor v = ones({100'000}).realize();
  CHECK(einsum("i,j,j,i", v, v, v, v).item<double>() == 1e10);
  CHECK(einsum("ia,ja,j,i", v.unsqueeze(1), v.unsqueeze(1), v, v).item<double>() == 1e10);
}

TEST_CASE("einsum: autocast, empty sums and symbolic extents") {
  const Runtime runtime(interpreter());
  const Tensor a = sample_f32({5, 300}, 1), b = sample_f32({300, 3}, 2);
  const auto traced = jit([&](const Tensor& x) { return einsum("ik,kj", x, b); }, {.dynamic = {{.max = 8}}});
  CHECK(values(traced(a)) == values(matmul(a, b)));
  CHECK(values(einsum("ik,kj", zeros({1, 0}), zeros({0, 2}))) == exactly({0, 0}));
  const Autocast mixed;
  CHECK(tensordot(a, b, 1).dtype() == bf16);
  CHECK(values(einsum("ik,kj", a, b)) == values(matmul(a, b)));
}

TEST_CASE("limits: the operands and the equation of einsum") {
  const files::MemoryCap cap;
  const Tensor x = tensor({1.0, -1.0});
  const auto product_of = [&](int count) {
    return einsum(files::repeated("i,", count - 1) + "i", std::vector(count, x));
  };
  CHECK(product_of(256).item<double>() == 2);
  CHECK_FAILS(product_of(257), ShapeError, "einsum: there are more than 256 operands");
  CHECK(einsum(files::repeated(" ", 65535) + "i", x).rank() == 1);
  CHECK_FAILS(einsum(files::repeated(" ", 65536) + "i", x), ShapeError, "longer than 65536 characters");
}

TEST_CASE("einsum: mistakes throw at the call") {
  const Tensor x = zeros({2, 3});
  CHECK_FAILS(einsum("ij,jk", x, x), ShapeError, "einsum: the extents of 'j' differ, 3 != 2, in [2, 3], [2, 3]");
  CHECK_FAILS(einsum("ii", zeros({1, 3})), ShapeError, "the extents of 'i' differ, 1 != 3");
  CHECK_FAILS(einsum("...,...", x, zeros({2})), ShapeError, "the extents of '...' differ");
  CHECK_FAILS(einsum("ij,jk", x), ShapeError, "has subscripts for 2 operands, not 1");
  CHECK_FAILS(einsum("", {}), ShapeError, "has subscripts for 1 operands, not 0");
  CHECK_FAILS(einsum("i", x), ShapeError, "\"i\" doesn't name the axes of [2, 3]");
  CHECK_FAILS(einsum("ijk...", x), ShapeError, "doesn't name the axes");
  CHECK_FAILS(einsum("i1", x), ShapeError, "unexpected '1'");
  CHECK_FAILS(einsum("......", x), ShapeError, "unexpected '.'");
  CHECK_FAILS(einsum("ij->k", x), ShapeError, "'k' in the result of \"ij->k\" belongs to no operand");
  CHECK_FAILS(einsum("ij->ii", x), ShapeError, "is repeated");
  CHECK_FAILS(einsum("ij,ij", x > 0, x > 0), DTypeError, "not defined for bools");
  CHECK_FAILS(outer(x, x), ShapeError, "outer: needs two vectors");
  CHECK_FAILS(tensordot(x, x, 1), ShapeError, "tensordot: axis 1 of [2, 3] and axis 0 of [2, 3] differ, 3 != 2");
  CHECK_FAILS(tensordot(x, x, 3), ShapeError, "tensordot: cannot sum over 3 axes");
  CHECK_FAILS(tensordot(x, x, {0, 1}, 0), ShapeError, "don't pair up");
}

TEST_CASE("draws: each follows its distribution") {
  const Runtime runtime(interpreter());
  constexpr int trials = 2000;
  CHECK(follows(randint(-2, 3, {trials}, i8) + 2, {1, 1, 1, 1, 1}));
  CHECK(follows(randint(INT64_MIN, INT64_MAX, {trials}) < 0, {1, 1}));
  CHECK(follows(bernoulli(full({trials}, 0.25, bf16)), {3, 1}));
  CHECK(follows(bernoulli(ones({trials})), {0, 1}));
  CHECK(follows(rand_like(zeros({trials}, i32), widest_float()) < 0.1, {9, 1}));
  CHECK(follows(normal(3, 2, {trials}) > 5, {0.8413, 0.1587}));
  CHECK(follows(normal(full({trials}, 3), 2) > 5, {0.8413, 0.1587}));
  CHECK(follows(randn_like(zeros({trials})) < -1, {0.8413, 0.1587}));

  const Tensor order = randperm(trials).realize();
  CHECK(values(sort(order).values) == values(arange(trials)));
  CHECK(follows(order.narrow(0, 0, 200) < trials / 2, {1, 1}));
  CHECK(follows(diff(order) > 0, {1, 1}));

  const Tensor weights = tensor({0.0, 1.0, 0.0, 3.0, 6.0, 0.0});
  CHECK(follows(multinomial(weights, trials, {.replacement = true}), {0, 1, 0, 3, 6}));
  const Tensor pairs = multinomial(weights.expand({trials, 6}), 2).realize();
  CHECK(follows(pairs.select(1, 0), {0, 1, 0, 3, 6}));
  CHECK(follows(pairs.select(1, 1), {0, 0.3 / 7 + 0.6 / 4, 0, 0.3 / 9 + 1.8 / 4, 0.6 / 9 + 1.8 / 7}));
  CHECK(follows(pairs.select(1, 0) == pairs.select(1, 1), {1, 0}));
}

TEST_CASE("draws: sample applies the temperature, then top_k, then top_p") {
  const Runtime runtime(interpreter());
  const Tensor logits = log(tensor({2.0, 0.0, 4.0, 1.0, 3.0})).expand({1000, 5});
  CHECK(follows(sample(logits), {2, 0, 4, 1, 3}));
  CHECK(follows(sample(logits, {.temperature = 0.5, .top_k = 9}), {4, 0, 16, 1, 9}));
  CHECK(follows(sample(logits, {.top_k = 2}), {0, 0, 4, 0, 3}));
  CHECK(follows(sample(logits, {.top_p = 0.75}), {2, 0, 4, 0, 3}));
  CHECK(follows(sample(logits, {.top_k = 3, .top_p = 0.75}), {0, 0, 4, 0, 3}));
  for (const SampleOptions greedy : {SampleOptions{.temperature = 0}, {.temperature = 1e-60}, {.top_p = 0}}) {
    CHECK(sample(logits[0], greedy).item<int>() == 2);
  }
}

TEST_CASE("draws: top_p draws the same, whether or not another row needs the whole vocabulary sorted") {
  const Runtime runtime(interpreter());
  const Tensor flat = sample_f32({1, 2048}, 1), peaked = (flat * 100).expand({3, 2048});
  const auto drawn_beside = [&](const Tensor& other) {
    manual_seed(3);
    return values(sample(concat({peaked, other}), {.top_p = 0.9}).slice(0, 0, 3));
  };
  CHECK(drawn_beside(flat * 100) == drawn_beside(flat));
}

TEST_CASE("draws: a trace, on any backend, draws what plain calls do") {
  const auto function = [](const Tensor& logits) {
    return concat({sample(logits, {.temperature = 0.8, .top_k = 5, .top_p = 0.9}),
                   multinomial(exp(logits), 2).flatten(), randint(1000, {2}), randperm(logits.size(0))});
  };
  const auto three_calls = [](const auto& call) {
    manual_seed(5);
    std::vector<double> all;
    for (const int rows : {2, 2, 3})
      std::ranges::copy(values(call(sample_f32({rows, 20}, 4))).all, std::back_inserter(all));
    return exactly(all);
  };
  const Values traced = three_calls(jit(function, {.dynamic = {{.max = 4}}}));
  const Runtime runtime(interpreter());
  CHECK(traced == three_calls(function));
}

TEST_CASE("draws: mistakes") {
  const Runtime runtime(interpreter());
  const Tensor x = ones({2, 3});
  CHECK_FAILS(randint(3, 3, {1}), Error, "randint: no integer is at least 3 and less than 3");
  CHECK_FAILS(randint(257, {1}, u8), DTypeError, "randint: u8 cannot hold every integer from 0 to 256");
  CHECK_FAILS(randperm(3000, f16), DTypeError, "randperm: f16 cannot hold");
  CHECK_FAILS(rand_like(x.cast(i32)), DTypeError, "rand_like: makes floats");
  CHECK_FAILS(normal(0, -1, {1}), Error, "normal: the standard deviation cannot be -1");
  CHECK_FAILS(multinomial(x, 4), ShapeError, "multinomial: cannot draw 4 of 3 without replacement");
  CHECK_FAILS(sample(zeros({2, 0})), ShapeError, "sample: [2, 0] has nothing to draw from");
  CHECK_FAILS(sample(x, {.temperature = -1}), Error, "sample: the temperature cannot be -1");
  CHECK_FAILS(sample(x, {.top_k = -1}), Error, "sample: top_k");
  CHECK_FAILS(sample(x, {.top_p = 1.5}), Error, "sample: top_p");
  for (const double weight : {-1.0, 0.0, inf, not_a_number}) {
    CHECK_FAILS(values(multinomial(tensor({1.0, weight}), 2)), IndexError, "multinomial: a row");
  }
  CHECK_FAILS(values(sample(tensor({1.0, not_a_number}))), IndexError, "sample: a row");
  CHECK_FAILS(values(sample(full({2}, -inf))), IndexError, "sample: a row");
}
