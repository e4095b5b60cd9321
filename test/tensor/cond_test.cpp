// `cond`: what runs, and what doesn't.
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

int calls = 0;

void count_and_copy(float* y, const float* x, int size) {
  ++calls;
  std::copy_n(x, size, y);
}

Tensor heavy(Tensor x, const Tensor& w) {
  for (int layer = 0; layer < 6; ++layer) x = tanh(matmul(x, w));
  return x;
}

}  // namespace

BACKEND_TEST("cond: gives the result of the branch that is taken") {
  const auto halve_if_large = [](const Tensor& x) {
    return cond(max(x) > 5, [&] { return x / 2; }, [&] { return x; });
  };
  const auto traced = jit(halve_if_large, {.dynamic = {{.max = 8}}});
  CHECK(values(halve_if_large(tensor({2.0, 8.0}))) == exactly({1, 4}));
  CHECK(values(halve_if_large(tensor({2.0, 4.0}))) == exactly({2, 4}));
  CHECK(values(traced(tensor({2.0, 8.0, 6.0}))) == exactly({1, 4, 3}));
  CHECK(values(traced(tensor({2.0, 4.0}))) == exactly({2, 4}));

  const Tensor x = tensor({1.0, 2.0});
  for (const bool first : {true, false}) {
    const auto [total, place] = cond(
        tensor(first), [&] { return std::tuple(sum(x), argmax(x)); }, [&] { return std::tuple(prod(x), argmin(x)); });
    CHECK(total.item<float>() == (first ? 3 : 2));
    CHECK(place.item<int>() == (first ? 1 : 0));
  }
  CHECK(values(cond(ones({1, 1}, bool_), [&] { return x.clone(); }, [&] { return -x; })) == exactly({1, 2}));
  CHECK(cond(tensor(true), [] { return zeros({0}); }, [] { return ones({0}); }).to_vector<float>().empty());
}

BACKEND_TEST("cond: runs only the branch that is taken, forward and backward") {
  const Tensor w = param(sample_f32({8, 8}, 1)).realize(), x = sample_f32({4, 8}, 2);
  const auto gradient = [&](const Tensor& taken) {
    return grad(sum(cond(taken, [&] { return heavy(x, w); }, [&] { return x * sum(w); })), w);
  };
  const auto traced = jit(gradient);
  const Tensor yes = tensor(true).realize(), no = tensor(false).realize();
  CHECK(values(gradient(yes)) == values(grad(sum(heavy(x, w)), w)));
  CHECK(values(traced(yes)) == values(gradient(yes)));
  CHECK(values(traced(no)) == values(grad(sum(x * sum(w)), w)));
  CHECK(launches_of([&] { traced(no); }) + 12 < launches_of([&] { traced(yes); }));
  CHECK(launches_of([&] { gradient(no).realize(); }) + 12 < launches_of([&] { gradient(yes).realize(); }));
}

BACKEND_TEST("cond: the other branch puts no NaN into a gradient of any order") {
  for (const double value : {-9.0, 4.0}) {
    const Tensor x = param(tensor(value));
    const Tensor y = cond(x > 0, [&] { return sqrt(x); }, [&] { return x * x * x; });
    CHECK(y.item<float>() == (value > 0 ? 2 : -729));  // reading it first leaves only its history
    const Tensor slope = grad(y, x);
    CHECK(values(slope) == exactly({value > 0 ? 0.25 : 243}));
    CHECK(values(grad(slope, x)) == exactly({value > 0 ? -0.03125 : -54}));
  }
}

BACKEND_TEST("cond: nests") {
  const auto f = jit([](const Tensor& x) {
    const Tensor y = cond(
        x > 0, [&] { return cond(log(x) > 1, [&] { return x * x; }, [&] { return sqrt(x); }); }, [&] { return -x; });
    return std::pair(y, grad(y, x));
  });
  for (const auto [x, y, slope] : {std::array{4.0, 16.0, 8.0}, {0.25, 0.5, 1}, {-3, 3, -1}}) {
    const auto [result, gradient] = f(param(tensor(x)));
    CHECK(result.item<double>() == y);
    CHECK(gradient.item<double>() == slope);
  }
}

BACKEND_TEST("cond: only the assignments and index errors of the branch that is taken take effect") {
  const Tensor evens = zeros({}, i64), odds = zeros({}, i64), table = tensor({10, 20, 30});
  const auto count = [&](const Tensor& n) {
    cond(
        n % 2 == 0,
        [&] {
          evens.assign(evens + 1);
          evens.assign(evens * 2);
        },
        [&] { odds.assign(odds + n); });
    return cond(n < 3, [&] { return take(table, n); }, [&] { return n; });
  };
  const auto traced = jit(count);
  for (int n = 0; n < 6; ++n) CHECK((n < 3 ? count(tensor(n)) : traced(n)).item<int>() == (n < 3 ? 10 * (n + 1) : n));
  CHECK(count(tensor(7)).item<int>() == 7);
  CHECK(evens.item<int>() == 14);
  CHECK(odds.item<int>() == 16);
  CHECK_FAILS(traced(-4).item<int>(), IndexError, "take");
}

BACKEND_TEST("cond: an optimiser steps in a branch") {
  const Tensor w = param(tensor(1.0));
  optim::SGD optimizer({w}, {.lr = 0.25, .momentum = 0.5});
  const auto step = [&](const Tensor& wanted) { cond(wanted, [&] { optimizer.step(w * w); }); };
  const auto traced = jit(step);
  step(tensor(false));
  traced(false);
  CHECK(w.item<float>() == 1);
  step(tensor(true));
  CHECK(w.item<float>() == 0.5);
  traced(true);
  CHECK(w.item<float>() == 0);
}

TEST_CASE("cond: a kernel in the other branch is not called") {
  for (const char* backend : {"clang", "interp"}) {
    const Runtime runtime({.device = "cpu", .cpu_backend = backend});
    const auto f = jit([](const Tensor& x) {
      return cond(
          sum(x) > 0, [&] { return Kernel(count_and_copy)({KernelOutput({2}, f32), x, 2})[0]; }, [&] { return -x; });
    });
    calls = 0;
    CHECK(values(f(tensor({-1.0, -2.0}))) == exactly({1, 2}));
    CHECK(calls == 0);
    CHECK(values(f(tensor({3.0, 4.0}))) == exactly({3, 4}));
    CHECK(calls == 1);
  }
}

TEST_CASE("cond: bad arguments throw, and assign nothing") {
  const Tensor x = tensor({1.0, 2.0}), yes = tensor(true);
  const auto same = [&] { return x + 0; };
  const auto assigning = [&] { return x.assign(x * 2), x[0]; };
  CHECK_FAILS(cond(x > 0, same, same), ShapeError, "one element, not [2]");
  CHECK_FAILS(cond(x[0], same, same), DTypeError, "must be bool");
  CHECK_FAILS(cond(yes, assigning, same), ShapeError, "result 0 is [] in one branch and [2] in the other");
  CHECK_FAILS(cond(yes, same, [&] { return x.cast(f16); }), DTypeError, "f32 != f16");
  CHECK_FAILS(
      cond(yes, [&] { return std::vector{x}; }, [&] { return std::vector{x, x}; }), ShapeError, "numbers of tensors");
  CHECK(values(x) == exactly({1, 2}));
}
