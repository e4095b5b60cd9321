// The steps of an unrolled loop, and layers of one shape, have the same kernels.
#include <doctest/doctest.h>

#include "codegen/model.h"
#include "tensor/checks.h"

namespace mind::property {
namespace {

struct KernelCounts {
  size_t all, different;
};

KernelCounts count_kernels(const Case& test, const uop::Target& target) {
  const schedule::Schedule scheduled = schedule::schedule(test.request, target);
  uop::UOpSet different;
  for (const schedule::Kernel& kernel : scheduled.kernels) different.insert(kernel.body);
  return {scheduled.kernels.size(), different.size()};
}

Case unrolled_lstm(int64_t steps, int64_t batch, int64_t width, bool with_gradient) {
  const Runtime runtime(interpreted());
  const nn::LSTM layer(3, width);
  const Tensor output = layer(checks::sample_f32({steps, batch, 3}, 1).realize()).output;
  return Case::of(with_gradient ? grad(sum(output * output), nn::parameters(layer)) : Tensors{output});
}

TEST_CASE("unrolled: four times the steps of an LSTM bring four times the launches, and hardly a new kernel") {
  for (const bool with_gradient : {false, true}) {
    CAPTURE(with_gradient);
    const KernelCounts few = count_kernels(unrolled_lstm(64, 8, 64, with_gradient), {});
    const KernelCounts many = count_kernels(unrolled_lstm(256, 8, 64, with_gradient), {});
    CHECK(many.all <= 4.1 * static_cast<double>(few.all));
    CHECK(many.different <= few.different + 2);
    CHECK(many.different < 40);
  }
}

TEST_CASE("unrolled: steps that share a kernel give the interpreter's bits, on a model") {
  const Runtime runtime(interpreted());
  const Tensor inputs = checks::sample_f32({9, 3, 8}, 1).realize(), w = checks::sample_f32({4, 4}, 2);
  Tensor state = checks::sample_f32({3, 4}, 3);
  for (const int step : {7, 1, 3, 8, 5}) state = matmul(state, w) + inputs[step].slice(1, 2, 6);
  const Case test = Case::of({state});
  for (const uop::Target& target : {uop::Target(), gpu_target(2)}) {
    CHECK(count_kernels(test, target).different == 1);
    check_on_model(test, target);
  }
  check_on_model(unrolled_lstm(20, 2, 4, true), {});
}

TEST_CASE("unrolled: layers of one shape have the same kernels") {
  const auto different_kernels = [](int layers) {
    const Runtime runtime(interpreted());
    Tensor x = checks::sample_f32({8, 32}, 1);
    for (int layer = 0; layer < layers; ++layer) {
      const Tensor up = checks::sample_f32({32, 64}, layer), down = checks::sample_f32({64, 32}, layer);
      x = x + matmul(gelu(matmul(layer_norm(x), up)), down);
    }
    return count_kernels(Case::of({x}), {}).different;
  };
  CHECK(different_kernels(12) == different_kernels(3));
}

BACKEND_TEST("unrolled: the gradients of many slices add up as if one by one") {
  const Tensor x = param(ones({40})), weights = tensor({-0.0f, 3.0f});
  Tensor loss = sum(x * -0.0);
  std::vector<double> expected(40, 0.0);  // the zeros around any slice make -0.0 into 0.0
  for (const int start : {30, 2, 4, 8, 10, 13, 15, 20, 22, 24, 26, 27, 36, 2}) {
    loss = loss + sum(x.slice(0, start, start + 2) * weights);
    expected[start + 1] += 3;
  }
  CHECK(checks::values(grad(loss, x)) == checks::exactly(expected));
}

}  // namespace
}  // namespace mind::property
