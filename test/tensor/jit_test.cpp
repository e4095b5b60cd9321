#include <atomic>
#include <optional>
#include <thread>

#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

template <class F>
void on_threads(int count, F work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int id = 0; id < count; ++id) threads.emplace_back(work, id);
}

Tensor doubled(const Tensor& x) { return x * 2; }

}  // namespace

BACKEND_TEST("jit: shapes and dtypes are in the signature") {
  int traces = 0;
  const auto f = jit([&](Tensor x) { return ++traces, x + 1; });
  const auto copy = f;  // NOLINT(performance-unnecessary-copy-initialization)
  CHECK(values(f(tensor({1.}))) == exactly({2}));
  CHECK(values(copy(tensor({2.}))) == exactly({3}));
  CHECK(traces == 1);
  CHECK(f(ones({2})).shape() == Shape{2});
  CHECK(f(tensor({1})).dtype() == i64);
  CHECK(values(f(tensor({3.}))) == exactly({4}));
  CHECK(traces == 3);
}

BACKEND_TEST("jit: bools, enums and numbers are in the signature, unless taken as a Tensor") {
  int traces = 0;
  const auto f = jit([&](Tensor x, bool negate, DType dtype, int count) {
    ++traces;
    return (negate ? -x : x).cast(dtype).expand({count});
  });
  const Tensor x = tensor({1.5});
  for (int round = 0; round < 2; ++round) {
    CHECK(values(f(x, false, f32, 1)) == exactly({1.5}));
    CHECK(values(f(x, true, f32, 1)) == exactly({-1.5}));
    CHECK(values(f(x, true, i32, 1)) == exactly({-1}));
    CHECK(values(f(x, true, i32, 2)) == exactly({-1, -1}));
  }
  CHECK(traces == 4);
  const auto scale = jit([&](Tensor v, const Tensor& factor) { return ++traces, v * factor; });
  for (const double factor : {1., 2., 0.}) CHECK(values(scale(x, factor)) == exactly({1.5 * factor}));
  CHECK(traces == 5);
  CHECK(values(jit([](Tensor a, Tensor b) { return a + b; })(size_t{2}, -3)) == exactly({-1}));
}

BACKEND_TEST("jit: takes and returns what the interface lists") {
  const Tensor a = tensor({1.}), b = tensor({2.});
  const auto [same, total] = jit([](Tensor x, Tensor y) { return std::tuple(x, x + y); })(a, b);
  same.assign(total);
  CHECK(values(concat({a, same})) == exactly({1, 3}));
  const auto reverse = jit([](const std::vector<Tensor>& all) { return std::vector(all.rbegin(), all.rend()); });
  CHECK(values(concat(reverse({a, b}))) == exactly({2, 1}));
  CHECK(values(concat(reverse({a, a, b}))) == exactly({2, 1, 1}));
  CHECK(reverse({}).empty());
  CHECK(values(jit(doubled)(b)) == exactly({4}));
  CHECK(values(jit([](auto x, auto y) { return x * y; })(b, 3)) == exactly({6}));
  CHECK(values(jit([](Tensor x) { return x; })(2.5)) == exactly({2.5}));
  CHECK(values(jit([] { return tensor({4, 5}); })()) == exactly({4, 5}));
  CHECK(jit(doubled)(zeros({0, 2})).shape() == Shape{0, 2});
}

BACKEND_TEST("jit: captured numbers are constants, and captured tensors are read at each call") {
  double factor = 2;
  const Tensor offset = tensor({1.});
  const auto f = jit([&](Tensor x) { return x * factor + offset; });
  CHECK(values(f(tensor({1.}))) == exactly({3}));
  factor = 100;
  offset.assign(offset + 9);
  CHECK(values(f(tensor({1.}))) == exactly({12}));
  CHECK_FAILS(jit([&] { return tensor(offset.item<float>()); })(), TraceError, "while tracing");
  CHECK(values(jit([](Tensor x) { return x * sum(arange(4)).item<int>(); })(offset)) == exactly({60}));
}

BACKEND_TEST("jit: assigns captures and arguments, and nothing derived earlier sees it") {
  const Tensor total = tensor({0.}), x = tensor({1.});
  const auto step = jit([&](Tensor v) {
    const Tensor old = total.clone();
    v.assign(v * 2);
    total.assign(total + v);
    return std::tuple(old, total);
  });
  std::vector<Tensor> seen;
  for (int i = 0; i < 3; ++i) {
    seen.push_back(total + 0);
    seen.push_back(total.clone().realize());
    const auto [old, now] = step(x);
    seen.insert(seen.end(), {old, now});
  }
  CHECK(values(concat(seen)) == exactly({0, 0, 0, 2, 2, 2, 2, 6, 6, 6, 6, 14}));
  CHECK(values(concat({x, total})) == exactly({8, 14}));
}

BACKEND_TEST("jit: one tensor under two names stays one") {
  const Tensor captured = tensor({1.}), other = tensor({1.});
  const auto plain = [&](Tensor a, Tensor b) {
    a.assign(a + 1);
    return a + 10 * b + 100 * captured;
  };
  const auto traced = jit(plain);
  const std::vector<std::pair<Tensor, Tensor>> calls{
      {other, other}, {captured, other}, {other, captured}, {captured, captured}, {other, tensor({5.})}};
  for (const auto& [a, b] : calls) {
    const Values expected = values(plain(a, b));
    a.assign(a - 1);
    CHECK(values(traced(a, b)) == expected);
  }
}

BACKEND_TEST("jit: rebinding is caught") {
  Tensor m = tensor({1.});
  jit([&] { m = m * 0.9; })();
  CHECK_FAILS(values(m), TraceError, "assign");
  CHECK_FAILS(m + 1, TraceError, "assign");
  CHECK_FAILS(jit(doubled)(m), TraceError, "assign");
  CHECK_FAILS(jit([&] { return m * 2; })(), TraceError, "assign");
  jit([&] { m = tensor({1.}); })();
  CHECK_FAILS(m.assign(m + 1), TraceError, "make it outside");
  m = tensor({1.});
  CHECK_FAILS(jit([](Tensor& x) { x += 1; })(m), TraceError, "by reference");
  CHECK_FAILS(jit([](int& count) { ++count; })(1), TraceError, "by reference");
  jit([](Tensor& x) { x.assign(x + 1); })(m);
  CHECK(values(m) == exactly({2}));
}

BACKEND_TEST("jit: a trace that throws changes nothing") {
  const Tensor state = tensor({1.});
  const auto f = jit([&](Tensor x) {
    state.assign(state + 1);
    return x.reshape({2});
  });
  CHECK_THROWS_AS(f(ones({3})), ShapeError);
  CHECK(values(state) == exactly({1}));
  f(ones({2}));
  CHECK(values(state) == exactly({2}));
}

BACKEND_TEST("jit: results have no history, but a nested call is inlined") {
  const Tensor w = param(tensor({3.}));
  const auto square = jit([](Tensor x) { return x * x; });
  CHECK_FAILS(grad(square(w), w), Error, "no parameter");
  CHECK(values(jit([&] { return grad(square(w), w); })()) == exactly({6}));
  CHECK(values(jit([&](Tensor x) { return grad(square(x), x); })(w)) == exactly({6}));
  CHECK(values(jit([&](Tensor x) {
          const Tensor leaf = param(x);
          return grad(square(leaf), leaf);
        })(tensor({4.}))) == exactly({8}));
}

BACKEND_TEST("jit: a gradient isn't silently lost in a captured tensor") {
  const Tensor w = param(tensor({3.})), v = param(tensor({1.})), tied = w * 2, cut = tied.detach();
  CHECK_FAILS(jit([&] { return grad(tied * w, w); })(), TraceError, "compute it inside");
  CHECK(values(jit([&] { return grad(cut * w, w); })()) == exactly({6}));
  CHECK(values(jit([&] { return grad(tied * v, v); })()) == exactly({6}));
}

BACKEND_TEST("jit: a draw that nothing uses still advances the stream") {
  const auto discard = [] { (void)rand({2}); };
  manual_seed(1), discard();
  const Values expected = values(rand({2}));
  manual_seed(1), jit(discard)();
  CHECK(values(rand({2})) == expected);
  CHECK_FAILS(jit([] { manual_seed(1); })(), TraceError, "manual_seed");
}

TEST_CASE("jit: keeps the runtime that made it, and may outlive it") {
  std::optional<Runtime> maker(std::in_place, RuntimeConfig{.seed = 5});
  const Values first = values(rand({3})), second = values(rand({3}));
  manual_seed(5);
  const auto draw = jit([] { return rand({3}); });
  const Tensor kept = ones({2}).realize();
  const Runtime other({.seed = 6});
  CHECK(values(draw()) == first);
  maker.reset();
  CHECK(values(draw()) == second);
  CHECK(other.stats().kernels_launched == 0);
  CHECK(values(kept + 1) == exactly({2, 2}));
}

BACKEND_TEST("jit: dynamic axes") {
  int traces = 0;
  const auto plain = [](Tensor x, Tensor labels) {
    const Tensor w = param(sample_f32({5, 3}, 1));
    const Tensor logits = matmul(x, w), loss = cross_entropy(logits, labels);
    return std::vector{loss, grad(loss, w), cumsum(logits.flip(0), 0) / x.size(0), x[-1], x.slice(0, 1, x.size(0), 2)};
  };
  const auto traced = jit([&](Tensor x, Tensor labels) { return ++traces, plain(x, labels); },
                          {.dynamic = {{.argument = 0, .max = 300}, {.argument = 1, .max = 300}}});
  for (const int rows : {7, 1, 300, 33}) {
    const std::vector<Tensor> found = traced(sample_f32({rows, 5}, rows), arange(rows) % 3);
    const Runtime oracle(interpreter());
    const std::vector<Tensor> expected = plain(sample_f32({rows, 5}, rows), arange(rows) % 3);
    for (size_t i = 0; i < found.size(); ++i) {
      CHECK(found[i].shape() == expected[i].shape());
      CHECK(within_contract(found[i]) == values(expected[i]));
    }
  }
  CHECK(traces == 1);
  CHECK_FAILS(traced(zeros({301, 5}), arange(301)), ShapeError, "outside its bounds");
  CHECK_FAILS(traced(zeros({3, 5}), arange(4)), ShapeError, "both 3 and 4");
  CHECK_FAILS(jit([](Tensor x) { return x * x.numel(); }, {.dynamic = {{.max = 9}}})(ones({2})), TraceError,
              "symbolic");
}

BACKEND_TEST("jit: a cache is filled in pieces of any length, at any place") {
  const Tensor cache = zeros({6});
  const auto append =
      jit([&](Tensor piece, Tensor at) { cache.assign_slice(0, at, piece); }, {.dynamic = {{.max = 4}}});
  append(ones({3}), 0);
  append(full({2}, 2), 3);
  append(ones({4}), 5);
  CHECK_FAILS(synchronize(), IndexError, "assign_slice");
  CHECK(values(cache) == exactly({1, 1, 1, 2, 2, 0}));
}

TEST_CASE("jit: threads share a traced function") {
  std::atomic<int> traces = 0, wrong = 0;
  const Tensor w = tensor({{1., 2.}, {3., 4.}}) * 1;
  const auto f = jit([&](Tensor x) { return ++traces, sum(matmul(x, w)); });
  on_threads(4, [&](int id) {
    for (int i = 0; i < 200; ++i) wrong += f(full({1 + id % 2, 2}, i)).item<int>() != 10 * i * (1 + id % 2);
  });
  CHECK(wrong == 0);
  CHECK(traces == 2);
}

TEST_CASE("jit: threads that assign one capture lose no update") {
  const Tensor counts = zeros({1 << 16});
  const auto count = jit([&] { counts.assign(counts + 1); });
  on_threads(4, [&](int) {
    for (int i = 0; i < 500; ++i) count();
  });
  CHECK(values(counts) == exactly(std::vector<double>(1 << 16, 2000)));
}

TEST_CASE("jit: threads draw from one stream") {
  const Runtime runtime({.seed = 3});
  const auto draw = jit([] { return rand({}, widest_float()); });
  std::vector<double> expected(200), found(200);
  for (double& value : expected) value = draw().item<double>();
  manual_seed(3);
  on_threads(4, [&](int id) {
    for (int i = 0; i < 50; ++i) found[id * 50 + i] = draw().item<double>();
  });
  CHECK(std::ranges::is_permutation(found, expected));
}

BACKEND_TEST("jit: a repeated number or extent rounds a gradient as it does without tracing") {
  const Tensor p = param(sample_f32({64}, 1));
  const auto gradient = [&](Tensor u, Tensor v) {
    const Tensor by_number = sum(p * 0.3 * sum(u, 0)) + sum(p * 0.3 * sum(v, 0));
    const Tensor by_extent = sum(p * u.size(0) * sum(u, 0)) + sum(p * u.size(0) * sum(v, 0));
    return concat({grad(by_number, p), grad(by_extent, p)});
  };
  const Tensor u = sample_f32({7, 64}, 2), v = sample_f32({7, 64}, 3);
  CHECK(values(jit(gradient)(u, v)) == values(gradient(u, v)));
  CHECK(values(jit(gradient, {.dynamic = {{.max = 9}}})(u, v)) == values(gradient(u, v)));
}
