// Where MIND departs from PyTorch: values instead of aliases, total arithmetic, index faults and history.
#include <thread>

#include "tensor/checks.h"

using namespace mind;
using namespace checks;

BACKEND_TEST("semantics: copies of a handle name one tensor, and derived tensors are values") {
  const Tensor x = tensor({1., 2.});
  Tensor copy = x, rebound = x;  // NOLINT(performance-unnecessary-copy-initialization)
  const std::vector<Tensor> derived{x.reshape({2}), x.slice(0, 0, 2), x.cast(f32),      x.clone(),
                                    x.detach(),     x.expand({2}),    x.to(x.device()), x.permute({0})};
  const Tensor realized = x.realize();
  rebound += 1;
  copy.assign(tensor({5., 6.}));
  CHECK(values(x) == exactly({5, 6}));
  CHECK(values(realized) == exactly({5, 6}));
  CHECK(values(rebound) == exactly({2, 3}));
  for (const Tensor& tensor : derived) {
    CHECK(values(tensor) == exactly({1, 2}));
    tensor.assign(tensor * 0);
  }
  CHECK(values(x) == exactly({5, 6}));
}

BACKEND_TEST("semantics: assigning a temporary throws") {
  const Tensor x = zeros({2, 2});
  CHECK_FAILS(x[0].assign(ones({2})), Error, "assign_slice");
  CHECK_FAILS(x[0].assign_slice(0, 0, ones({1})), Error, "no effect");
  CHECK_FAILS(x[0].assign_slice(0, tensor(0), ones({1})), Error, "no effect");
  x.realize().assign(ones({2, 2}));
  x.realize().assign_slice(0, 1, zeros({1, 2}));
  CHECK(values(x) == exactly({1, 1, 0, 0}));
}

BACKEND_TEST("semantics: assign_slice") {
  const Tensor x = tensor({{1, 2, 3}, {4, 5, 6}}), before = x * 1;
  x.assign_slice(1, 1, tensor({{7}, {8}}));
  CHECK(values(x) == exactly({1, 7, 3, 4, 8, 6}));
  x.assign_slice(-1, tensor(-2), x.slice(1, 0, 2));
  CHECK(values(x) == exactly({1, 1, 7, 4, 4, 8}));
  x.assign_slice(0, 2, zeros({0, 3}, i64));
  CHECK(values(before) == exactly({1, 2, 3, 4, 5, 6}));
  CHECK_FAILS(x.assign_slice(1, 2, zeros({2, 2}, i64)), IndexError, "assign_slice");
  x.assign_slice(1, tensor(2), zeros({2, 2}, i64));
  CHECK_FAILS(synchronize(), IndexError, "assign_slice");
  CHECK(values(x) == exactly({1, 1, 7, 4, 4, 8}));
}

BACKEND_TEST("semantics: integers wrap, and casts to them saturate") {
  const Tensor x = tensor(std::vector{INT32_MAX, INT32_MIN}, {2});
  CHECK(values(concat({x + 1, -x, abs(x), x * 2})) ==
        exactly({INT32_MIN, INT32_MIN + 1, -INT32_MAX, INT32_MIN, INT32_MAX, INT32_MIN, -2, 0}));
  CHECK(values(jit([](Tensor v) { return v + 1 > v; })(x)) == exactly({0, 1}));
  const Tensor reals = tensor({1e30, -inf, not_a_number, -2.9, 200.9});
  CHECK(values(reals.cast(i32)) == exactly({INT32_MAX, INT32_MIN, 0, -2, 200}));
  CHECK(values(reals.cast(u8)) == exactly({255, 0, 0, 0, 200}));
  CHECK(reals.cast(i64).to_vector<int64_t>() == std::vector<int64_t>{INT64_MAX, INT64_MIN, 0, -2, 200});
  CHECK(reals.to_vector<int8_t>() == std::vector<int8_t>{127, -128, 0, -2, 127});
  CHECK(values(reals.cast(bool_)) == exactly({1, 1, 1, 1, 1}));
}

BACKEND_TEST("semantics: an index out of range throws once, at the next read") {
  const Tensor x = tensor({10., 20., 30.});
  CHECK(values(take(x, tensor({-1, -3}))) == exactly({30, 10}));
  for (const int64_t index : {int64_t{3}, int64_t{-4}, INT64_MAX, INT64_MIN}) {
    const Tensor taken = take(x, tensor({int64_t{0}, index}));
    CHECK_FAILS(values(taken), IndexError, "take");
    CHECK(values(x) == exactly({10, 20, 30}));
  }
  (void)take(x, tensor(std::vector{UINT64_MAX}, {1}));
  CHECK_FAILS(synchronize(), IndexError, "extent 3");
  (void)gather(x, 0, tensor({3}));
  CHECK_FAILS(tensor(1).item<int>(), IndexError, "gather");
  for (const Tensor& label : {tensor({3}), tensor({-1}), tensor(std::vector{static_cast<uint64_t>(-100)}, {1})}) {
    CHECK_FAILS(values(cross_entropy(x.reshape({1, 3}), label)), IndexError, "label");
  }
}

BACKEND_TEST("semantics: updates between a fault and its throw are not applied") {
  for (const bool traced : {false, true}) {
    const Tensor w = param(tensor({{1., 2.}})), twin = param(w.detach());
    optim::AdamW optimizer({w}, {.lr = 0.1}), undisturbed({twin}, {.lr = 0.1});
    const auto plain = [&](Tensor label) { optimizer.step(cross_entropy(w, label)); };
    const std::function<void(Tensor)> step = traced ? std::function<void(Tensor)>(jit(plain)) : plain;
    for (const int label : {0, 2, 1, 1}) step(tensor({label}));
    CHECK_THROWS_AS(synchronize(), IndexError);
    step(tensor({1}));
    for (const int label : {0, 1}) undisturbed.step(cross_entropy(twin, tensor({label})));
    CHECK(values(w) == values(twin));
  }
}

TEST_CASE("semantics: a fault belongs to its thread") {
  const auto pick = jit([](Tensor index) { return take(arange(3), index); });
  pick(tensor({5}));
  std::thread([&] { CHECK(values(pick(tensor({2}))) == exactly({2})); }).join();
  CHECK_THROWS_AS(synchronize(), IndexError);
}

BACKEND_TEST("semantics: history survives a read") {
  const Tensor w = param(tensor({1., 2.})), hidden = (w * w).realize(), loss = sum(hidden * 3);
  CHECK(loss.item<float>() == 15);
  CHECK(values(grad(loss, w)) == exactly({6, 12}));
  CHECK(values(grad(loss, hidden)) == exactly({3, 3}));
  const Tensor slope = grad(loss, w).realize();
  CHECK(values(grad(sum(slope * slope), w)) == exactly({72, 144}));
}

BACKEND_TEST("semantics: assign and detach cut history, and a parameter stays one") {
  const Tensor w = param(tensor({2.})), other = param(tensor({3.})), buffer = zeros({1});
  CHECK(values(grad(w * w.detach(), w)) == exactly({2}));
  buffer.assign(w * w);
  CHECK(values(grad(buffer * w, w)) == exactly({4}));
  CHECK_FAILS(grad(buffer * 2, w), Error, "no parameter");
  w.assign(other * 2);
  const std::vector<Tensor> gradients = grad(w * w, {w, other});
  CHECK(values(concat(gradients)) == exactly({12, 0}));
  const Tensor fresh = param(w * 2);
  CHECK(values(concat(grad(fresh * w, {w, fresh}))) == exactly({12, 6}));
}

BACKEND_TEST("semantics: grad through a computed tensor throws once its parameter is assigned") {
  const Tensor w = param(tensor({2.}));
  Tensor loss = (w * w).realize();
  w.assign(w + 1);
  CHECK_FAILS(grad(loss, w), Error, "assigned");
  loss = (w * w).realize();
  jit([&] { w.assign(w + 1); })();
  CHECK_FAILS(grad(loss * 2, w), Error, "assigned");
  CHECK(values(loss) == exactly({9}));
  CHECK(values(grad(w * w, w)) == exactly({8}));
}

BACKEND_TEST("semantics: a history keeps its masks, and what was detached outlasts an assignment") {
  const Tensor actor = param(tensor({2., -1.})), critic = param(tensor({3., 5.}));
  const Tensor loss = sum(actor * (actor > 0).cast(f32) * (critic * 2).detach()).realize();
  critic.assign(critic * 0);
  CHECK(values(grad(loss, actor)) == exactly({6, 0}));
}

TEST_CASE("semantics: tensors on different devices don't mix") {
  const Tensor here = sample_f32({2, 2}, 1), host = here.to("cpu");
  CHECK(host.device() == "cpu");
  CHECK(values(host.to(here.device())) == values(here));
  if (here.device() == host.device()) return;
  CHECK_FAILS(here + host, DeviceError, "different devices");
  CHECK_FAILS(matmul(here, host), DeviceError, "matmul");
  CHECK_FAILS(concat({here, host}), DeviceError, "concat");
  CHECK_FAILS(take(here, arange(2).to("cpu")), DeviceError, "take");
  CHECK_FAILS(here.assign(host), DeviceError, "assign");
  CHECK(values(host * 2 + 1) == values(here * 2 + 1));
}
