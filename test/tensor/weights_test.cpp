// What a traced function makes of its weights alone is made once, and again whenever one of them changes.
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

struct FoldedLayer {
  Tensor filters = sample_f32({24, 5, 3, 3}, 1), mean = sample_f32({24}, 2),
         variance = abs(sample_f32({24}, 3)).realize();
  Tensor images = sample_f32({2, 5, 12, 12}, 4);

  Tensor operator()(const Tensor& x) const { return batch_norm(conv2d(x, filters, {.padding = 1}), mean, variance); }
};

}  // namespace

TEST_CASE("weights: their work is done once for each value that they have") {
  const Runtime runtime;
  const FoldedLayer layer;
  const auto traced = jit([&](const Tensor& x) { return layer(x); });
  const auto check_call = [&] {
    Tensor y;
    const uint64_t launches = launches_of([&] { y = traced(layer.images); });
    CHECK(values(y) == within_contract(layer(layer.images)));
    return launches;
  };
  const uint64_t first = check_call(), later = check_call();
  CHECK(later < first);

  const auto scale_in_place = jit([&](const Tensor& weight) { weight.assign(weight * 1.5); });
  for (const Tensor& weight : {layer.filters, layer.variance}) {
    // A GPU reads filters of f32 as they lie.
    const uint64_t changed = weight.rank() == 1 || weight.device() == Device("cpu") ? first : later;
    weight.assign(weight * 2);
    synchronize();
    CHECK(check_call() == changed);
    CHECK(check_call() == later);
    scale_in_place(weight);
    CHECK(check_call() == changed);
    CHECK(check_call() == later);
  }
}

TEST_CASE("weights: memory that the caller writes is read anew") {
  const Runtime runtime({.device = "cpu"});
  std::vector<float> data(32 * 48, 1);
  const Tensor weight = from_blob(data.data(), {32, 48}), x = ones({16, 32}).realize();
  const auto traced = jit([&](const Tensor& rows) { return max(matmul(rows, weight)); });
  CHECK(traced(x).item<float>() == 32);
  data.back() = 5;
  CHECK(traced(x).item<float>() == 36);
}

TEST_CASE("weights: a packed copy goes with its function, and holds on to no weight") {
  const Runtime runtime;
  const Tensor x = sample_f32({16, 64}, 1), weight = sample_f32({64, 64}, 2);
  const uint64_t before = stats().bytes_in_use;
  {
    const auto traced = jit([&](const Tensor& rows) { return matmul(rows, weight); });
    traced(x);
    const uint64_t with_copy = stats().bytes_in_use;
    weight.assign(weight + 1);
    synchronize();
    CHECK(stats().bytes_in_use == with_copy);
    traced(x);
    CHECK(stats().bytes_in_use == with_copy);
  }
  CHECK(stats().bytes_in_use == before);
}
