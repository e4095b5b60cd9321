// Each operation is in the manual, and takes its arguments in the order that it gives.
#include "fixtures/fixtures.h"
#include "io/files.h"
#include "language/operation.h"
#include "language/programs.h"

namespace {

using namespace mind;
using namespace checks;

std::string manual() { return files::contents(fixtures::folder() / "../../docs/language.md"); }

TEST_CASE("language: the manual has each operation, with its arguments") {
  const std::string page = manual();
  for (const auto& [name, operation] : language::operations().all()) {
    // A row of a table has the arguments, and then the names that take them.
    const size_t row = page.find("\n| `" + operation.signature.substr(name.size()) + "` |");
    const std::string line = row == page.npos ? "" : page.substr(row, page.find('\n', row + 1) - row);
    const bool is_listed =
        line.find('`' + name + '`') != page.npos || page.find('`' + operation.signature + '`') != page.npos;
    CHECK_MESSAGE(is_listed, operation.signature);
  }
}

TEST_CASE("language: the manual's programs are sound") {
  const Runtime runtime({.device = "cpu"});  // one has a kernel in C
  const std::string page = manual();
  const files::Scratch folder;
  int count = 0;
  for (size_t start = 0; (start = page.find("```mind\n", start)) != page.npos; ++count) {
    start = page.find('\n', start);
    CHECK_NOTHROW((void)check_source(folder.write("page.mind", page.substr(start, page.find("```", start) - start))));
  }
  CHECK(count > 0);
}

TEST_CASE("language: options reach the library") {
  const Runtime runtime(interpreter());
  const Tensor x = sample_f32({2, 4, 4, 4}, 1), k = sample_f32({4, 2, 2, 2}, 2), v = sample_f32({4}, 3), m = x[0][0];
  const Tensor i = tensor({3, 0, 1, 1});
  const std::vector<std::pair<std::string, Tensor>> cases = {
      {"conv2d(x, k, v, 2, [1, 0], 2, 2)",
       conv2d(x, k, {.stride = 2, .padding = {1, 0}, .dilation = 2, .groups = 2, .bias = v})},
      {"avg_pool2d(x, 3, 2, 1, true)", avg_pool2d(x, 3, {.stride = 2, .padding = 1, .ceil_mode = true})},
      {"adaptive_avg_pool2d(x, [1, 2])", adaptive_avg_pool2d(x, {1, 2})},
      {"group_norm(x, 2, v, -v, 0.5)", group_norm(x, 2, {.weight = v, .bias = -v, .eps = 0.5})},
      {"layer_norm(x, v, -v, 0.5)", layer_norm(x, {.weight = v, .bias = -v, .eps = 0.5})},
      {"rms_norm(x, v, 0.5)", rms_norm(x, {.weight = v, .eps = 0.5})},
      {"attention(x, -x, x, mask = m, scale = 2)", attention(x, -x, x, {.mask = m, .scale = 2})},
      {"rotary(x, 3, 50, true)", rotary(x, 3, {.base = 50, .interleaved = true})},
      {R"(cross_entropy(m, i, "sum", 0.25, 1))",
       cross_entropy(m, i, {.ignore_index = 1, .reduction = Reduction::sum, .label_smoothing = 0.25})},
      {R"(mse_loss(m, -m, "none"))", mse_loss(m, -m, {.reduction = Reduction::none})},
      {"var(x, [1, 3], true)", var(x, {1, 3}, true)},
      {"max(m, keepdim = true)", max(m, {0, 1}, true)},
      {"norm(m, 1, 0)", norm(m, 1, 0)},
      {"argmin(m, 0, true)", argmin(m, 0, true)},
      {"sort(m, 0, true)[1]", sort(m, 0, {.descending = true}).indices},
      {"topk(m, 2, 0, false)[0]", topk(m, 2, 0, {.largest = false}).values},
      {R"(einsum("ij,j->i", m, v))", einsum("ij,j->i", {m, v})},
      {"pad(m, [[1, 0], [0, 2]], 7)", pad(m, {{1, 0}, {0, 2}}, 7)},
      {"slice(m, 1, 1, 4, 2)", m.slice(1, 1, 4, 2)},
      {"permute(x, [3, 0, 2, 1]).reshape([shape(x)[1], -1])", x.permute({3, 0, 2, 1}).reshape({4, -1})},
      {"concat([m, tril(m, -1)], 1)", concat({m, tril(m, -1)}, 1)},
      {"take(m, i, 1) + m[i]", take(m, i, 1) + take(m, i)},
      {"scatter_add(v, 0, i, v) + gather(v, 0, i)", scatter_add(v, 0, i, v) + gather(v, 0, i)},
      {"where(m > 0, pow(m, 2), clamp(m, -0.5, v))", where(m > 0, pow(m, 2), clamp(m, -0.5, v))},
      {"arange(2, 9, 3, f32)", arange(2, 9, 3, f32)},
      {"one_hot(i, 5, f16)", one_hot(i, 5, f16)},
  };
  const std::string head =
      "fn forward(x: Tensor<f32, 2, 4, 4, 4>, k: Tensor<f32, 4, 2, 2, 2>, v: Tensor<f32, 4>, i: Tensor<i64, 4>) { let "
      "m = x[0][0] ";
  for (const auto& each : cases)
    CHECK_MESSAGE(same_bits(result_of(head + each.first + "}", {x, k, v, i}), each.second), each.first);
}

}  // namespace
