#include <doctest/doctest.h>

#include <limits>
#include <set>

#include "codegen/model.h"
#include "jit/search.h"
#include "support/file.h"
#include "tensor/checks.h"
#include "uop/build.h"
#include "uop/loops.h"

namespace mind::exec {
namespace {

using codegen::Answers;
using codegen::Question;

/// Asks for `a`, and for `b` only where `a` is 2.
struct InventedSpace : SearchSpace {
  std::vector<Question> questions(const Answers& answers) override {
    const codegen::Transformer transformer(uop::group({}), answers);
    if (transformer.choose("a", 1, {1, 2, 3}) == 2) transformer.choose("b", 10, {20, 30});
    return transformer.questions();
  }
  std::vector<double> times(const std::vector<Answers>& forms) override {
    std::vector<double> all;
    for (Answers form : forms) all.push_back(time(form["a"], form["b"]));
    ++measurements;
    return all;
  }
  bool is_out_of_time() override { return measurements >= most_measurements; }

  std::function<double(int64_t a, int64_t b)> time;
  int measurements = 0, most_measurements = 100;
};

TEST_CASE("tuner: an answer counts only if it is among the options") {
  const codegen::Transformer transformer(uop::group({}), {{"rows", 8}, {"columns", 7}});
  CHECK(transformer.choose("rows", 4, {2, 4, 8}) == 8);
  CHECK(transformer.choose("columns", 4, {2, 8}) == 4);
  CHECK(codegen::Transformer(transformer).choose("depth", 1, {2}) == 1);
  REQUIRE(transformer.questions().size() == 3);
  CHECK(transformer.questions()[0].options == std::vector<int64_t>{4, 2, 8});
}

TEST_CASE("tuner: the search descends, and keeps only clear gains") {
  InventedSpace space;
  SUBCASE("it follows the questions that an answer brings, and passes over a form that cannot run") {
    space.time = [](int64_t a, int64_t b) {
      return a == 3 ? std::numeric_limits<double>::infinity() : a != 2 ? 9 : b == 30 ? 4 : 6;
    };
    const SearchResult result = search(space, {});
    CHECK(result.answers == Answers{{"a", 2}, {"b", 30}});
    CHECK(result.is_complete);
  }
  SUBCASE("a form that is slower, or hardly faster") {
    space.time = [](int64_t a, int64_t) { return a == 2 ? 0.99 : a == 3 ? 2 : 1; };
    CHECK(search(space, {}).answers.empty());
  }
  SUBCASE("a form that is faster only once") {
    space.time = [&](int64_t a, int64_t) { return a == 2 && space.measurements == 0 ? 0.5 : 1; };
    CHECK(search(space, {}).answers.empty());
  }
  SUBCASE("time runs out") {
    space.time = [](int64_t a, int64_t b) { return 100.0 - static_cast<double>(b + (a == 2 ? 10 : 0)); };
    space.most_measurements = 1;
    const SearchResult result = search(space, {});
    CHECK(result.answers == Answers{{"a", 2}});
    CHECK(!result.is_complete);
  }
}

/// For each question of the recipe in turn, `check` gets an optimizer that takes each other answer to it.
int for_each_other_answer(const property::Case& test, const uop::Target& target,
                          const std::function<void(const Optimizer&)>& check) {
  std::set<Answers> forms;
  for (const schedule::Kernel& kernel : schedule::schedule(test.request, target).kernels) {
    const codegen::Transformer usual = codegen::optimize(kernel.body, target);
    for (const auto& [name, answer, options] : usual.questions()) {
      for (const int64_t option : std::span(options).subspan(1)) forms.insert({{name, option}});
    }
  }
  for (const Answers& form : forms) {
    INFO(form.begin()->first, " = ", form.begin()->second);
    check([&](const uop::UOp& kernel, const uop::Target& on) { return codegen::optimize_with(kernel, on, form); });
  }
  return static_cast<int>(forms.size());
}

property::Case awkward_product() {
  const Runtime runtime(property::interpreted());
  property::Random random(1);
  const Tensor a = property::random_tensor(random, {19, 70}, f32), b = property::random_tensor(random, {70, 37}, f32);
  return property::Case::of({relu(matmul(a, b))});
}

TEST_CASE("tuner: every answer to a GPU's recipe gives the same bits, on a model") {
  const property::Case test = awkward_product();
  const uop::Target target = property::gpu_target();
  const auto check = [&](const Optimizer& optimize) { check_on_model(test, target, optimize); };
  CHECK(for_each_other_answer(test, target, check) > 0);
}

TEST_CASE("tuner: every answer to a CPU's recipe gives the same bits, on a model") {
  const property::Case test = awkward_product();
  const auto check = [&](const Optimizer& optimize) { check_on_model(test, {}, optimize); };
  CHECK(for_each_other_answer(test, {}, check) > 0);
}

struct Outcome {
  checks::Values values;
  uint64_t compiled;
};

/// A product of gathered rows, whose number is a symbol.
Outcome run_tuned(const std::string& cache_dir, int tune_ms) {
  const Runtime runtime({.cache_dir = cache_dir, .tune_ms = tune_ms});
  const Tensor table = checks::sample_f32({50, 43}, 1), weights = checks::sample_f32({43, 39}, 2);
  const auto function =
      jit([&](const Tensor& rows) { return matmul(embedding(rows, table), weights); }, {.dynamic = {{.max = 1 << 20}}});
  const Tensor result = function(tensor({49, 0, 7, 7, 3}));
  return {checks::values(result), runtime.stats().kernels_compiled};
}

TEST_CASE("tuner: it changes no bit, and searches only once for a budget") {
  const support::TemporaryDirectory cache;
  const Outcome plain = run_tuned(cache.path(), 0), tuned = run_tuned(cache.path(), 1);
  CHECK(tuned.values == plain.values);
  CHECK(tuned.compiled > 0);
  const Outcome again = run_tuned(cache.path(), 1);
  CHECK(again.values == plain.values);
  CHECK(again.compiled == 0);
  CHECK_THROWS_AS(Runtime({.tune_ms = -1}), Error);
}

}  // namespace
}  // namespace mind::exec
