// Graphs of launches and asynchronous copies, on the GPU that MIND_DEVICE names: a real one, or the double of ROCm's.
#include <numeric>
#include <thread>

#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

bool has_no_streams() {
  const char* name = std::getenv("MIND_DEVICE");  // NOLINT(concurrency-mt-unsafe)
  return name == nullptr || !(std::string_view(name).starts_with("cuda") || std::string_view(name).starts_with("hip"));
}

/// The results are read only at the end, so that launches pile up. Profiling runs one kernel at a time.
void check_against_single_launches(const std::function<std::vector<Tensor>()>& program) {
  const auto results = [&](bool profile) {
    const Runtime runtime({.seed = 1, .profile = profile});
    std::vector<Values> all;
    for (const Tensor& result : program()) all.push_back(values(result));
    return std::pair(all, runtime.stats().kernels_launched);
  };
  const auto [replayed, launches] = results(false);
  const auto [expected, expected_launches] = results(true);
  CHECK(launches == expected_launches);
  REQUIRE(replayed.size() == expected.size());
  for (size_t i = 0; i < expected.size(); ++i) CHECK(replayed[i] == expected[i]);
}

}  // namespace

TEST_SUITE("gpu runtime" * doctest::skip(has_no_streams())) {
  TEST_CASE("graphs: training, with new batches, random draws, and updates in place or not") {
    check_against_single_launches([] {
      const nn::Sequential model{nn::Linear(16, 16), relu, nn::Dropout(0.25),
                                 nn::Linear(16, 16), relu, nn::Linear(16, 16)};
      optim::AdamW optimizer(nn::parameters(model), {.lr = 0.1});
      const auto step = jit([&](const Tensor& x, const Tensor& labels) {
        const Tensor loss = cross_entropy(model(x), labels);
        optimizer.step(loss);
        return loss.detach();
      });
      std::vector<Tensor> results;
      for (int i = 0; i < 24; ++i) {
        results.push_back(step(tensor(std::vector(64, i * 0.1F), {4, 16}), tensor({0, 3, i % 16, 1})));
        if (i % 5 == 3) results.push_back(nn::parameters(model)[0].detach());
      }
      return results;
    });
  }

  TEST_CASE("graphs: extents that change, and that leave some kernels nothing to do") {
    check_against_single_launches([] {
      const Tensor weight = sample_f32({16, 16}, 1), rows = sample_f32({300, 16}, 2);
      const auto mix = jit([&](const Tensor& x) { return matmul(weight, sum(matmul(softmax(x), weight), 0)); },
                           {.dynamic = {{.max = 300, .min = 0}}});
      std::vector<Tensor> results;
      for (const int count : {3, 5, 300, 1, 0, 7, 0, 0, 0, 0, 0, 129, 2})
        results.push_back(mix(rows.slice(0, 0, count)));
      return results;
    });
  }

  TEST_CASE("graphs: a cache that is usually changed in place, and sometimes copied") {
    check_against_single_launches([] {
      const Tensor cache = zeros({16, 16}).realize(), weight = sample_f32({16, 16}, 1);
      const auto append = jit(
          [&](const Tensor& x, const Dim& at) {
            const Tensor before = sum(cache, 0, true);
            cache.assign_slice(0, at, matmul(x, weight));
            return tanh(before + matmul(x, cache));
          },
          {.dynamic_dims = {{.max = 15}}});
      std::vector<Tensor> results{sample_f32({1, 16}, 2)};
      for (int at = 0; at < 16; ++at) {
        const Tensor held = at % 4 == 3 ? cache.clone() : weight;
        const Tensor next = append(results.back(), Dim(at));
        results.insert(results.end(), {held, next});
      }
      return results;
    });
  }

  TEST_CASE("graphs: only the branch that is taken runs") {
    check_against_single_launches([] {
      const Tensor a = sample_f32({16, 16}, 1), b = sample_f32({16, 16}, 2);
      const auto choose = jit([&](const Tensor& sign) {
        const Tensor x = matmul(matmul(a * sign, b), a);
        const Tensor y =
            cond(sign > 0, [&] { return matmul(matmul(x, a), a); }, [&] { return matmul(matmul(x, b), b); });
        return matmul(matmul(y, a), b);
      });
      std::vector<Tensor> results;
      for (const float sign : {1, 2, -1, 3, -2, -3, -4, 4}) results.push_back(choose(tensor(std::vector{sign}, {})));
      return results;
    });
  }

  TEST_CASE("graphs: products of 16-bit floats follow their operands") {
    check_against_single_launches([] {
      const int64_t size = zeros({}).device().name().starts_with("cuda") ? 256 : 16;
      const auto twice = jit([](const Tensor& a, const Tensor& b) { return matmul(matmul(a, b), a); });
      std::vector<Tensor> results;
      for (int i = 0; i < 5; ++i) {
        const Tensor a = sample_f32({size, size}, i).cast(bf16), b = sample_f32({size, size}, 9 + i).cast(bf16);
        results.insert(results.end(), {twice(a, b), a, b});
      }
      return results;
    });
  }

  TEST_CASE("graphs: threads share a traced function") {
    const Tensor weight = sample_f32({16, 16}, 1);
    const auto deep = jit([&](const Tensor& x) { return matmul(matmul(matmul(x, weight), weight), weight); });
    const auto work = [&](const Tensor& x, const Values& expected) {
      for (int i = 0; i < 100; ++i) CHECK(values(deep(x)) == expected);
    };
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 4; ++thread) {
      const Tensor x = sample_f32({16, 16}, 2 + thread);
      threads.emplace_back(work, x, values(matmul(matmul(matmul(x, weight), weight), weight)));
    }
  }

  TEST_CASE("transfers: every size comes back whole, though its source changes at once") {
    for (const int count : {1, 1 << 15, (1 << 15) + 1, 1 << 20, (1 << 20) + 1, (3 << 20) + 5}) {
      std::vector<int32_t> numbers(count);
      std::iota(numbers.begin(), numbers.end(), count);
      const std::vector<int32_t> expected = numbers;
      const Tensor x = tensor(numbers, {count});
      std::ranges::fill(numbers, 0);
      CHECK(to_bytes(x.to("cpu").to(x.device())) == to_bytes(from_blob(expected.data(), {count})));
    }
  }

  TEST_CASE("transfers: an upload into released memory follows the kernels that still read it") {
    for (const int count : {8, 40'000}) {
      std::vector<Tensor> ends;
      for (int i = 0; i < 150; ++i) {  // more than there are buffers
        ends.push_back((tensor(std::vector(count, i), {count}).slice(0, count - 1, count) + 1).realize());
      }
      for (int i = 0; i < 150; ++i) CHECK(ends[i].item<int>() == i + 1);
    }
  }
}
