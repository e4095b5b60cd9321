#include <functional>

#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

/// `expected` is where PyTorch's optimiser ends.
template <class Optimizer, class Options>
void check_descent(const Options& options, const std::vector<double>& expected) {
  std::vector<Values> ends;
  for (const bool traced : {false, true}) {
    const Tensor w = param(precise({1, -2, 0.5})), slope = precise({1, 2, -3});
    Optimizer optimizer({w}, options);
    std::function<void()> step = [&] { optimizer.step(sum(w * w * w + slope * w)); };
    if (traced) step = jit(step);
    step(), step();
    optimizer.set_lr(0.05);
    step(), step();
    ends.push_back(values(w));
  }
  CHECK(ends[0] == near(expected, is_approximate() ? 1e-5 : 1e-13));
  CHECK(ends[1] == ends[0]);
}

}  // namespace

BACKEND_TEST("optim: SGD follows PyTorch") {
  const auto check = check_descent<optim::SGD, optim::SGDOptions>;
  check({}, {0.6497447982152008, -3.975597961397353, 0.7093393685365265});
  check({.lr = 0.01, .momentum = 0.9}, {-0.13471621325099484, -10.094841903567477, 1.1584183064609295});
  check({.lr = 0.01, .momentum = 0.9, .weight_decay = 0.1, .nesterov = true},
        {-0.2763615642046026, -19.035254656834322, 1.1870957121792747});
}

BACKEND_TEST("optim: AdamW follows PyTorch") {
  const auto check = check_descent<optim::AdamW, optim::AdamWOptions>;
  check({}, {0.8971990383864055, -2.1000165081025934, 0.6012837403931993});
  check({.lr = 0.1, .beta1 = 0.8, .beta2 = 0.9, .eps = 1e-3, .weight_decay = 0.2},
        {0.6520000260816492, -2.176618457164802, 0.7605777773437582});
}

BACKEND_TEST("optim: a step takes gradients or a loss, and leaves unused parameters alone") {
  const Tensor a = param(tensor({1.})), b = param(tensor({1.}).cast(bf16));
  optim::SGD optimizer({a, b}, {.lr = 0.5, .weight_decay = 1});
  const Tensor loss = a * 2;
  optimizer.step(loss);
  CHECK(values(concat({loss, a, b})) == exactly({2, -0.5, 1}));
  optimizer.step(grad(a * b, {a, b}));
  CHECK(values(concat({a, b})) == exactly({-0.75, 0.75}));
}

TEST_CASE("optim: a step that throws changes nothing") {
  const Tensor w = param(ones({1 << 18})).realize(), twin = param(w.detach()).realize();
  optim::AdamW optimizer({w}), undisturbed({twin});
  const Tensor loss = sum(w * w).realize();
  {
    const Runtime small({.max_memory_mb = 1});
    CHECK_THROWS_AS(optimizer.step(loss), LimitError);
    CHECK(w[0].item<float>() == 1);
  }
  optimizer.step(loss);
  undisturbed.step(sum(twin * twin));
  CHECK(values(w[0]) == values(twin[0]));
}
