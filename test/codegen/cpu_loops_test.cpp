// The recipe for maps and reductions on a CPU: what it saves and spreads, and that no bit changes.
#include <doctest/doctest.h>

#include <algorithm>

#include "codegen/model.h"
#include "codegen/opt/analysis.h"
#include "property/case.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::property {
namespace {

using Formula = std::function<Tensor(const Tensor&)>;

/// With a cache so small that little data exceeds it.
uop::Target cpu_with(int processors, int vector_bytes) {
  uop::Target target;
  target.processors = processors;
  target.vector_bytes = vector_bytes;
  target.level2_bytes = 32 << 10;
  return target;
}

/// The transformed kernels, which are checked against the interpreter.
uop::UOps checked_kernels(const Shape& shape, const Formula& formula, const uop::Target& target) {
  const Runtime runtime(interpreted());
  Random random(shape.size());
  uop::UOps kernels;
  check_on_model(Case::of({formula(random_tensor(random, shape, f32))}), target,
                 [&](const uop::UOp& kernel, const uop::Target&) {
                   codegen::Transformer transformer = codegen::optimize(kernel, target);
                   kernels.push_back(transformer.kernel());
                   return transformer;
                 });
  return kernels;
}

size_t count_in(const uop::UOps& kernels, uop::Op op) {
  size_t count = 0;
  for (const uop::UOp& kernel : kernels) count += find_all(kernel, op).size();
  return count;
}

int64_t pieces_of(const uop::UOp& kernel) {
  const uop::UOp outermost = codegen::binders_of(kernel).front();
  return axis_of(outermost).mode == uop::Mode::shard ? extent_of(outermost[0]).bounds().max : 1;
}

Tensor plain_softmax(const Tensor& x) { return softmax(x); }

TEST_CASE("the passes over a row share one exponential") {
  const auto loss_gradient = [](const Tensor& x) {
    const Tensor logits = param(x);
    return grad(cross_entropy(logits, zeros({x.size(0)}, i64), {.reduction = Reduction::sum}), logits);
  };
  for (const int64_t length : {64, 100, 1024, 2100}) {
    CAPTURE(length);
    const uop::Target target = cpu_with(2, length % 64 == 0 ? 64 : 32);
    CHECK(count_in(checked_kernels({3, length}, plain_softmax, target), uop::Op::Exp) == 1);
    CHECK(count_in(checked_kernels({3, length}, loss_gradient, target), uop::Op::Exp) == 1);
  }
}

TEST_CASE("a value that only resembles another pass's is computed again") {
  const std::vector<Formula> formulas = {
      [](const Tensor& x) { return exp(x) / sum(exp(x * 2), 1, true); },
      [](const Tensor& x) { return exp(x) / sum(exp(x.flip(1)), 1, true); },
      [](const Tensor& x) { return exp(x) / sum(exp(x.flip(0)), 1, true); },
  };
  for (const Formula& formula : formulas) {
    CHECK(count_in(checked_kernels({3, 100}, formula, cpu_with(2, 32)), uop::Op::Stage) == 0);
  }
}

TEST_CASE("the next row is fetched only where the rows exceed the caches, and one fits") {
  const auto fetches = [](const Shape& shape) {
    return count_in(checked_kernels(shape, plain_softmax, cpu_with(1, 64)), uop::Op::Prefetch);
  };
  CHECK(fetches({30, 200}) == 2);
  CHECK(fetches({3, 200}) == 0);
  CHECK(fetches({2, 4000}) == 0);
}

TEST_CASE("a sum down a few long columns is spread over the cores") {
  const uop::UOps kernels = checked_kernels({9000, 20}, [](const Tensor& x) { return sum(x, 0); }, cpu_with(16, 64));
  REQUIRE(kernels.size() == 2);
  CHECK(pieces_of(kernels[0]) >= 9);
}

TEST_CASE("so is a sum over the pixels of a convolution, whose channels are neighbours") {
  const auto variances = [](const Tensor& x) {
    return var(conv2d(x, x[0][0].slice(0, 0, 16).slice(1, 0, 9).reshape({16, 1, 3, 3})), {0, 2, 3});
  };
  size_t spread = 0;
  for (const uop::UOp& kernel : checked_kernels({2, 1, 70, 70}, variances, cpu_with(2, 64))) {
    if (kernel.contains(uop::Op::Tree) && pieces_of(kernel) >= 9) ++spread;
  }
  CHECK(spread == 2);
}

TEST_CASE("a transposition is spread over the cores, whichever side is long") {
  for (const Shape& shape : {Shape{4100, 33}, Shape{33, 4100}}) {
    const auto transposed = [](const Tensor& x) { return x.transpose(0, 1); };
    CHECK(pieces_of(checked_kernels(shape, transposed, cpu_with(16, 32)).at(0)) >= 16);
  }
}

TEST_CASE("sums and transpositions of random shapes give the interpreter's bits") {
  const std::vector<Formula> formulas = {
      [](const Tensor& x) { return sum(x); },
      [](const Tensor& x) { return sum(x, -1); },
      [](const Tensor& x) { return sum(x, 1); },
      [](const Tensor& x) { return argmax(x, 1); },
      [](const Tensor& x) { return softmax(x, 1); },
      [](const Tensor& x) { return x.transpose(1, 2); },
      [](const Tensor& x) { return tanh(x.permute({2, 0, 1})).cast(bf16); },
  };
  for_each_seed(28, [&](uint64_t seed) {
    Random random(seed);
    const int64_t batch = random.between(1, 2), columns = random.pick({3, 5, 12, 16, 37, 130, 300});
    const int64_t rows = random.between(2, 40'000 / columns);
    const uop::Target target = cpu_with(random.pick({1, 2, 16}), random.pick({16, 32, 64}));
    CHECK(!checked_kernels({batch, rows, columns}, formulas[seed % formulas.size()], target).empty());
  });
}

}  // namespace
}  // namespace mind::property
