// Whatever transforms are legal, and whatever the machine that a recipe aims at, no bit changes.
#include <doctest/doctest.h>

#include <set>

#include "codegen/model.h"
#include "codegen/opt/analysis.h"
#include "property/case.h"
#include "support/format.h"
#include "uop/loops.h"
#include "uop/print.h"

namespace mind::property {
namespace {

using namespace codegen;
using codegen::Axes;
using uop::Mode;
using uop::UOp;

const RuntimeConfig on_host{.max_threads = 3, .device = "cpu"};

/// Bounds the code that unrolling makes, and so the time that the C compiler takes.
constexpr int64_t most_copies = 16;
/// A masked split may multiply the work by its factor, and a stage by the extents of its axes.
constexpr double most_growth = 4;

std::string kind_of(const Transform& transform) {
  if (const auto* split = std::get_if<Split>(&transform))
    return support::text("tail {}", static_cast<int>(split->tail));
  if (const auto* bind = std::get_if<Bind>(&transform)) return uop::to_string(bind->mode);
  return support::text("transform {}", transform.index());
}

Transform random_transform(Random& random, const UOp& kernel) {
  Axes axes, parallel, ordered;
  for (const UOp& binder : binders_of(kernel)) {
    (axis_of(binder).role == uop::Role::parallel ? parallel : ordered).push_back(axes.emplace_back(axis_of(binder).id));
  }
  parallel = random.shuffled(parallel);
  parallel.resize(std::min<size_t>(1 + random.below(3), parallel.size()));
  const StageSums sums{random.pick(ordered.empty() ? axes : ordered), parallel};
  const int at = random.below(axes.size()), axis = axes[at], count = static_cast<int>(axes.size());
  const Axes neighbours(axes.begin() + at, axes.begin() + std::min(at + 2 + random.below(2), count));
  Axes some = random.shuffled(axes);
  some.resize(std::min(1 + random.below(3), count));
  const Split split{axis, random.pick({2, 3, 4, 4, 5, 8, 8, 16, 100}), static_cast<Tail>(random.below(5))};
  const Bind bind{axis, random.pick({Mode::peeled, Mode::unrolled, Mode::vector, Mode::vector, Mode::shard})};
  const StageFactor factor{random.below(2), some, uop::Space::thread, random.pick({0, 3}), random.pick({1, 1, 2})};
  const StageRow row{parallel.empty() ? axis : parallel[0]};
  return random.pick<Transform>({split, split, bind, bind, bind, Merge{axis, axes[(at + 1) % count]},
                                 Reorder{random.shuffled(neighbours)}, factor, sums, StageResult{parallel},
                                 StageOffsets{factor.factor, some}, Prefetch{factor.factor, some, 16, neighbours, 2},
                                 row, row, PrefetchRow{axes[0], axis, random.pick(axes)}});
}

int64_t copies_made(const Transformer& transformer) {
  int64_t copies = 1;
  for (const UOp& binder : binders_of(transformer.kernel())) {
    if (axis_of(binder).mode == Mode::unrolled) copies *= transformer.extent(axis_of(binder).id);
    if (axis_of(binder).mode == Mode::peeled) copies *= 2;
  }
  return copies;
}

/// Of the busiest loop.
double iterations(const UOp& kernel) {
  std::vector<std::pair<UOp, double>> counts;
  double most = 1;
  for (const UOp& binder : binders_of(kernel)) {
    double around = 1;
    for (const auto& [counter, count] : counts) around = std::max(around, depends_on(binder, counter) ? count : 1);
    counts.emplace_back(binder[0], around * static_cast<double>(extent_of(binder[0]).bounds().max));
    most = std::max(most, counts.back().second);
  }
  return most;
}

/// Adds the kinds that changed the kernel to `applied`.
Transformer transform_randomly(Random& random, const UOp& kernel, std::set<std::string>& applied) {
  Transformer transformer(kernel);
  const double most_iterations = most_growth * iterations(kernel) + 1e4;
  for (int attempts = random.pick({6, 15, 30}); attempts > 0 && !binders_of(transformer.kernel()).empty(); --attempts) {
    const Transform transform = random_transform(random, transformer.kernel());
    Transformer next = transformer;
    if (!next.attempt(transform) || next.kernel() == transformer.kernel()) continue;
    if (copies_made(next) > most_copies || iterations(next.kernel()) > most_iterations) continue;
    transformer = std::move(next);
    applied.insert(kind_of(transform));
  }
  return transformer;
}

/// Random graphs seldom have a product with several chunks, which staging needs.
Case random_product(uint64_t seed) {
  const Runtime runtime(interpreted());
  Random random(seed);
  const int64_t rows = random.between(1, 20), depth = random.between(200, 800), columns = random.between(1, 20);
  const Tensor a = random_tensor(random, {rows, depth}, f32), b = random_tensor(random, {depth, columns}, f32);
  return Case::of({relu(matmul(a * 3, b) + random_tensor(random, {columns}, f32))});
}

/// Nor do they often compute an exponential in two passes over a row.
Case random_softmax(uint64_t seed) {
  const Runtime runtime(interpreted());
  Random random(seed);
  return Case::of({softmax(random_tensor(random, {random.between(2, 5), random.pick({7, 64, 100, 1100})}, f32))});
}

/// `check` runs a case with an optimizer. Over the usual number of seeds, every kind of transform must be applied.
void check_random_transforms(int usual_seeds, const std::function<void(const Case&, const exec::Optimizer&)>& check) {
  std::set<std::string> applied;
  int seeds = 0;
  for_each_seed(usual_seeds, [&](uint64_t seed) {
    ++seeds;
    Random random(seed);
    Case test = seed % 4 == 0   ? random_product(seed)
                : seed % 4 == 1 ? random_softmax(seed)
                                : Case::random(seed, 20'000);
    check(test, [&](const UOp& kernel, const uop::Target&) {
      Transformer transformer = transform_randomly(random, kernel, applied);
      const auto show = [](const Transform& transform) { return to_string(transform); };
      test.listing += "\n" + support::join(transformer.transforms(), "; ", show);
      return transformer;
    });
  });
  constexpr size_t tails = 5, modes = 4, other_transforms = std::variant_size_v<Transform> - 2;
  INFO("applied: ", support::join(applied));
  if (seeds >= usual_seeds) CHECK(applied.size() == tails + modes + other_transforms);
}

TEST_CASE("random legal transforms change no bit") {
  check_random_transforms(30, [](const Case& test, const exec::Optimizer& optimize) {
    INFO(test.listing);
    test.check_against_interpreter(test.run(on_host, optimize));
  });
}

TEST_CASE("random legal transforms keep to their memory, on a model") {
  check_random_transforms(
      60, [](const Case& test, const exec::Optimizer& optimize) { check_on_model(test, {}, optimize); });
}

TEST_CASE("recipes for other processors give the same bits") {
  for_each_seed(16, [&](uint64_t seed) {
    const Case test = seed % 4 == 0 ? random_product(seed) : Case::random(seed + 1000);
    INFO(test.listing);
    test.check_against_interpreter(test.run(on_host, [&](const UOp& kernel, uop::Target target) {
      Random random(seed);
      target.vector_bytes = random.pick({16, 64});
      target.vector_registers = 32;
      target.processors = 16;
      target.level2_bytes = random.pick({64 << 10, 2 << 20});
      return optimize(kernel, target);
    }));
  });
}

}  // namespace
}  // namespace mind::property
