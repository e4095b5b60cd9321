// What a replay takes from the heap.
#include <functional>

#include "runtime/hooks.h"
#include "tensor/checks.h"

namespace {

using namespace mind;
using namespace checks;

/// The list of a call's outputs; and for a result its handle, its node with the node's sources, its cell and the owner
/// of its memory.
constexpr uint64_t for_the_list = 1, for_a_result = 5;

uint64_t allocations_in_a_replay(const std::function<void()>& call) {
  for (int i = 0; i < 3; ++i) call();
  const uint64_t before = hooks::allocations();
  call();
  return hooks::allocations() - before;
}

}  // namespace

TEST_CASE("allocations: a replay makes only its outputs") {
  const Runtime runtime({.device = "cpu", .cpu_backend = "clang", .debug = 0});
  const Tensor a = sample_f32({16}, 1).realize(), b = sample_f32({16}, 2).realize();

  SUBCASE("a sum") {
    const auto add = jit([](const Tensor& x, const Tensor& y) { return x + y; });
    CHECK(allocations_in_a_replay([&] { add(a, b); }) == for_the_list + for_a_result);
  }
  SUBCASE("many kernels and weights, a branch, and random numbers") {
    std::vector<Tensor> weights;
    for (int i = 0; i < 100; ++i) weights.push_back(sample_f32({16, 16}, i).realize());
    const auto deep = jit([&](Tensor x) {
      for (const Tensor& weight : weights) x = matmul(x, weight);
      return cond(sum(x) > 0, [&] { return x + rand({16}); }, [&] { return -x; });
    });
    CHECK(allocations_in_a_replay([&] { deep(a); }) == for_the_list + for_a_result);
  }
  SUBCASE("a dynamic axis, and a dynamic position") {
    const auto pick = jit([&](const Tensor& x, const Dim& at) { return sum(x) + sum(b.slice(0, at, at + 2)); },
                          {.dynamic = {{.max = 99}}, .dynamic_dims = {{.max = 14}}});
    int position = 0;
    CHECK(allocations_in_a_replay([&] { pick(a, Dim(++position)); }) == for_the_list + for_a_result);
  }
  SUBCASE("assignments in place") {
    std::vector<Tensor> totals;
    for (int i = 0; i < 20; ++i) totals.push_back(param(zeros({16})).realize());
    const auto step = jit([&](const Tensor& x) {
      for (const Tensor& total : totals) total.assign(total + x);
    });
    CHECK(allocations_in_a_replay([&] { step(a); }) == for_the_list);
    CHECK(values(totals[19]) == values(a + a + a + a));
  }
}
