// What Runtime::stats() must show: kernels launched, kernels compiled and memory.
#include <functional>

#include "support/file.h"
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

/// Its cache is empty, so that whatever it needs for the first time counts as compiled.
struct ColdRuntime {
  support::TemporaryDirectory cache;
  Runtime runtime{{.cache_dir = cache.path()}};
};

struct Model {
  Tensor hidden = param(sample_f32({64, 256}, 1) / 8), bias = param(zeros({256}));
  Tensor output = param(sample_f32({256, 10}, 2) / 16);
  Tensor inputs = sample_f32({4, 64}, 3), labels = tensor({0, 9, 4, 4});
  optim::AdamW optimizer{{hidden, bias, output}};

  Tensor step() {
    Tensor loss = cross_entropy(matmul(relu(matmul(inputs, hidden) + bias), output), labels);
    optimizer.step(loss);
    return loss;
  }
};

/// After a few rounds, further ones compile nothing, launch no more and leave no more memory in use.
void check_steady(const std::function<void(int)>& round) {
  constexpr int warm_up = 24, period = 24;
  std::vector<Stats> marks;
  for (int i = 0; i <= warm_up + 3 * period; ++i) {
    round(i);
    if (i >= warm_up && i % period == 0) marks.push_back(stats());
  }
  CHECK(marks[3].kernels_compiled == marks[0].kernels_compiled);
  CHECK(marks[3].kernels_launched - marks[2].kernels_launched == marks[1].kernels_launched - marks[0].kernels_launched);
  CHECK(marks[3].bytes_in_use == marks[0].bytes_in_use);
  CHECK(marks[3].peak_bytes == marks[0].peak_bytes);
}

}  // namespace

TEST_CASE("counts: chains, softmax and layer norm are one kernel each") {
  const Runtime runtime;
  for (const Shape& shape : {Shape{10}, Shape{3, 7}, Shape{128, 1000}, Shape{2, 5, 4099}}) {
    CAPTURE(shape);
    const Tensor x = sample_f32(shape, 1), scale = sample_f32({shape[-1]}, 2), shift = sample_f32({shape[-1]}, 3);
    CHECK(kernels_for(tanh(x * 2 + shift) * exp(-x) - 1) == 1);
    CHECK(kernels_for(softmax(x)) == 1);
    CHECK(kernels_for(layer_norm(x)) == 1);
    CHECK(kernels_for(layer_norm(x) * scale + shift) == 1);
    CHECK(kernels_for(x) == 0);
  }
}

TEST_CASE("counts: relu(matmul + bias) is one kernel") {
  const Runtime runtime;
  for (const auto& [rows, depth, columns] : {std::array{1, 64, 10}, {5, 7, 3}, {128, 784, 128}, {131, 257, 67}}) {
    const Tensor x = sample_f32({rows, depth}, 1), w = sample_f32({depth, columns}, 2);
    CAPTURE(w.shape());
    CHECK(kernels_for(relu(matmul(x, w) + sample_f32({columns}, 3))) == 1);
  }
}

TEST_CASE("counts: an optimiser's update is one kernel for each parameter, and one more") {
  const Runtime runtime;
  Model model;
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : model.optimizer.parameters()) gradients.push_back(sample_f32(parameter.shape(), 4));
  synchronize();
  const uint64_t before = stats().kernels_launched;
  model.optimizer.step(gradients);
  CHECK(stats().kernels_launched - before <= gradients.size() + 1);
}

TEST_CASE("counts: a changing number compiles nothing") {
  const ColdRuntime cold;
  const Tensor x = sample_f32({5}, 1);
  const auto traced = jit([](Tensor v, Tensor factor) { return v * factor; });
  const auto program = [&](double number) {
    realize({maximum(x * number, -number) + full({5}, number) + pad(x, {{1, -1}}, number), traced(x, number),
             dropout(x, number / 10) + tensor(number)});
  };
  program(2.5);
  const uint64_t compiled = stats().kernels_compiled;
  CHECK(compiled > 0);
  for (const double number : {0., 1., 2., 7.25}) program(number);
  CHECK(stats().kernels_compiled == compiled);
}

TEST_CASE("counts: a slice that moves over data compiles nothing") {
  const ColdRuntime cold;
  const Tensor data = arange(60, f32).reshape({20, 3}), stored = data.clone().realize(), w = param(ones({3})).realize();
  const auto slope = [&](int i) {
    const Tensor batch = data.slice(0, i + 1, i + 5, 2) + stored[i] + stored.slice(1, i % 3, i % 3 + 1)[19];
    return values(grad(sum(matmul(batch, w)), w));
  };
  for (int i = 0; i < 3; ++i) slope(i);
  const uint64_t compiled = stats().kernels_compiled;
  for (int i = 0; i <= 15; ++i) {
    const double first = 12 * i + 12 + 2 * (57 + i % 3);
    CHECK(slope(i) == exactly({first, first + 4, first + 8}));
  }
  CHECK(stats().kernels_compiled == compiled);
}

TEST_CASE("counts: the steps of an unrolled loop over data share their kernels") {
  const ColdRuntime cold;
  const Tensor inputs = sample_f32({40, 4, 8}, 1).realize(), w = sample_f32({8, 8}, 2).realize();
  Tensor state = ones({4, 8}).realize();
  const uint64_t compiled = stats().kernels_compiled;
  for (int step = 0; step < 40; ++step) state = tanh(matmul(state, w) + inputs[step]);
  state.realize();
  CHECK(stats().kernels_compiled - compiled == 1);
}

TEST_CASE("counts: a new extent of a dynamic axis compiles nothing") {
  const ColdRuntime cold;
  const Tensor w = sample_f32({8, 4}, 1);
  const auto f = jit([&](Tensor x) { return mean(softmax(matmul(x, w)), 0); }, {.dynamic = {{.max = 5000}}});
  f(sample_f32({3, 8}, 2));
  const uint64_t compiled = stats().kernels_compiled;
  for (const int rows : {1, 64, 1031, 5000})
    CHECK(values(sum(f(sample_f32({rows, 8}, 2)).cast(widest_float()))) == near({1}));
  CHECK(stats().kernels_compiled <= compiled + 1);  // the sum
}

TEST_CASE("counts: a new runtime compiles nothing again") {
  const support::TemporaryDirectory cache;
  for (const bool first : {true, false}) {
    const Runtime runtime({.cache_dir = cache.path()});
    (void)values(softmax(sample_f32({3, 41}, 1) * 1.5));
    CHECK((runtime.stats().kernels_compiled > 0) == first);
  }
}

TEST_CASE("counts: loops reach a steady state") {
  const Runtime runtime;
  Model model;
  Tensor held, x = sample_f32({100}, 1);
  SUBCASE("eager steps") {
    check_steady([&](int i) { model.optimizer.set_lr(1e-3 / (i + 1)), held = model.step(); });
  }
  SUBCASE("traced steps") {
    const auto step = jit([&] { return model.step(); });
    check_steady([&](int i) { model.optimizer.set_lr(1e-3 / (i + 1)), held = step(); });
  }
  SUBCASE("assignments that nothing reads") {
    check_steady([&](int i) { x.assign(x * 0.5 + i); });
  }
  SUBCASE("a rebound tensor of which only a summary is read") {
    check_steady([&](int i) { x = x * 0.5 + sample_f32({100}, i), (void)sum(x).item<float>(); });
  }
}

TEST_CASE("counts: a traced step updates weights in place, even while an old loss is held") {
  const Runtime runtime;
  constexpr uint64_t bytes = 4 << 20;
  const Tensor w = param(ones({bytes / 4}));
  optim::SGD optimizer({w}, {.lr = 0.25});
  const auto step = jit([&] {
    Tensor loss = sum(w * w);
    optimizer.step(loss);
    return loss;
  });
  const Tensor eager_loss = sum(w * w * (w > 0).cast(f32)).realize(), first_loss = step();
  step();
  CHECK(stats().peak_bytes < bytes * 3 / 2);
  CHECK(values(eager_loss) == values(first_loss));
  CHECK(w[-1].item<float>() == 0.25);
}

TEST_CASE("counts: memory returns when tensors go") {
  const Runtime runtime;
  {
    Model model;
    const auto step = jit([&] { return model.step(); });
    (void)values(model.step()), (void)values(step());
    CHECK(stats().bytes_in_use > 0);
  }
  CHECK(stats().bytes_in_use == 0);
}
