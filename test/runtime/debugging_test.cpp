// Checking kernels, finding a NaN, editing source, and stepping through it.
#include <array>
#include <iostream>

#include <link.h>
#include <unistd.h>
#include "runtime/children.h"
#include "runtime/hooks.h"
#include "runtime/workloads.h"

using namespace mind;
using namespace checks;
namespace fs = std::filesystem;

namespace {

std::vector<fs::path> dumped_sources(const fs::path& folder) {
  std::vector<fs::path> files(fs::directory_iterator(folder), {});
  std::erase_if(files, [](const fs::path& file) { return file.extension() != ".c"; });
  return files;
}

}  // namespace

TEST_CASE("check_kernels: kernels of every kind pass, and give what they do unchecked") {
  const auto compute = [](bool checks) {
    const Runtime runtime({.check_kernels = checks});
    const Tensor image = sample_f32({2, 8, 9, 9}, 1), filters = param(sample_f32({32, 8, 3, 3}, 2)),
                 cache = zeros({6, 5}).realize();
    const auto step = jit(
        [&](const Tensor& ids, const Dim& at) {
          const Tensor features = max_pool2d(relu(conv2d(image, filters, {.padding = 1})), 2).reshape({-1, 4});
          const Tensor rows = softmax(embedding(ids, features)), top = cumsum(sum(rows * rows, 1), 0);
          cache.assign_slice(
              0, at, cond(max(top) > 0.9, [&] { return exp(cache.slice(0, 0, 1)); }, [&] { return rand({1, 5}); }));
          return std::vector{top, argmax(rows, 1), grad(sum(top), filters), cache};
        },
        {.dynamic = {{.max = 9}}, .dynamic_dims = {{.max = 5}}});
    step(tensor({1}), 0);
    return all_values(step(tensor({3, 200, 7, 7}), 2));
  };
  CHECK(compute(true) == compute(false));
}

TEST_CASE("check_kernels: products and attention in 16 bits pass, with their gradients") {
  const Runtime runtime({.check_kernels = true});
  const auto operand = [](int64_t heads, int64_t length, int seed) {
    return param(sample_f32({2, heads, length, 16}, seed).cast(bf16));
  };
  const Tensor q = operand(4, 70, 1), k = operand(2, 70, 2), v = operand(2, 70, 3),
               w = sample_f32({16, 48}, 4).cast(bf16);
  std::vector<AttentionOptions> forms{{.causal = true}};
  if (has_tensor_cores())
    forms.insert(forms.end(), {{.mask = sample_f32({70, 70}, 5) > -0.5, .dropout = 0.2},
                               {.mask = sample_f32({70, 70}, 5).cast(bf16)},
                               {.causal = true, .lengths = tensor({70, 33})}});
  for (const AttentionOptions& options : forms) {
    const Tensor y = matmul(attention(q, k, v, options), w).cast(f32);
    CHECK_NOTHROW(realize(grad(sum(y * y), {q, k, v})));
  }
  CHECK_NOTHROW(attention(operand(4, 1, 6), operand(2, 1500, 7), operand(2, 1500, 8)).realize());
}

TEST_CASE("use_dump: an edited kernel runs on request, and check_kernels names it") {
  const support::TemporaryDirectory dump;
  const Tensor x = tensor({5.0, 7.0}).to("cpu"), y = tensor({1.0, 1.0}).to("cpu");
  const auto compute = [&](RuntimeConfig config) {
    config.cpu_backend = "clang", config.dump_dir = dump.path();
    const Runtime runtime(config);
    const NameScope scope("layer");
    return values(x / (y + y));
  };
  CHECK(compute({.use_dump = true}) == exactly({2.5, 3.5}));
  const fs::path file = dumped_sources(dump.path()).at(0);
  const std::string rendered = support::read_file(file).value();
  const size_t division = rendered.rfind(" / ");
  REQUIRE(division != rendered.npos);
  support::write_file(file, std::string(rendered).replace(division, 3, " * "));
  CHECK(compute({.use_dump = true}) == exactly({10, 14}));
  const std::string message = "kernel " + file.stem().string() +
                              " disagrees with the interpreter on '/' (f32[2]) of layer: 2 of 2 elements differ; the "
                              "first, at [0], is 10 and should be 2.5";
  CHECK_FAILS(compute({.check_kernels = true, .use_dump = true}), CheckError, message.c_str());
  support::write_file(file, "not C");
  CHECK_FAILS(compute({.use_dump = true}), CompileError, file.stem().c_str());
  CHECK(compute({.check_kernels = true}) == exactly({2.5, 3.5}));
  CHECK(support::read_file(file) == rendered);
}

TEST_CASE("check_nan: it names the kernel, the operation and the module, and nothing changes") {
  for (const bool interpreted : {false, true}) {
    RuntimeConfig config = interpreted ? interpreter() : RuntimeConfig();
    config.check_nan = true;
    const Runtime runtime(config);
    const Tensor state = ones({2, 2}).realize(), other = zeros({2}).realize();
    const auto step = jit([&](const Tensor& x) {
      other.assign(other + 1);
      const Tensor root = [&] {
        const NameScope scope("middle");
        return exp(sqrt(matmul(x, state))) + 1;
      }();
      state.assign(matmul(root, state));
    });
    const Tensor bad = tensor({{1.0, 1.0}, {-1.0, -1.0}});
    CHECK_FAILS(step(bad), CheckError,
                "is the first to make a NaN, in 'sqrt' (f32[2, 2]) of middle; its result has one at [1, 0]");
    CHECK_FAILS(step(bad), CheckError, interpreted ? "kernel interpreter" : "kernel product_");
    CHECK(all_values({state, other}) == exactly({1, 1, 1, 1, 0, 0}));
    step(zeros({2, 2}));
    CHECK(values(other) == exactly({1, 1}));

    CHECK(values(tensor({not_a_number}) + 1) == exactly({not_a_number}));
    CHECK(values(where(bad > 0, sqrt(bad), 0)) == exactly({1, 1, 0, 0}));
    const Tensor zero = param(zeros({1}));
    CHECK_FAILS(values(grad(sum(sqrt(zero) * 0), zero)), CheckError, "in 'gradient' (f32[1])");
  }
}

TEST_CASE("debuggers: no kernel's library is listed under a path that now leads to a pipe") {
  const Runtime runtime({.device = "cpu", .cpu_backend = "clang"});
  CHECK(values(sum(arange(59))) == exactly({1711}));
  std::array<int, 16> ends{};
  for (size_t i = 0; i < ends.size(); i += 2) REQUIRE(pipe(&ends.at(i)) == 0);
  const auto is_a_pipe = [](dl_phdr_info* library, size_t, void*) { return fs::is_fifo(library->dlpi_name) ? 1 : 0; };
  CHECK(dl_iterate_phdr(is_a_pipe, nullptr) == 0);
  for (const int end : ends) close(end);
}

TEST_CASE("program: one kernel" * doctest::skip()) { std::cout << "sum: " << sum(arange(100, f32).realize()) << '\n'; }

TEST_CASE("debug_info: gdb steps through a dumped kernel" * doctest::skip(hooks::is_sanitized)) {
  const auto gdb = support::find_program("gdb");
  if (!gdb) {
    std::cout << "skipped: stepping through a kernel needs gdb\n";
    return;
  }
  const Children children;
  const fs::path dump = children.root.path() / "the dump";
  const std::vector<std::string> variables{"MIND_DEVICE=cpu", "MIND_CPU_BACKEND=clang",
                                           "MIND_DUMP_DIR=" + dump.string(), "MIND_DEBUG_INFO=1"};
  REQUIRE(children.run("one kernel", variables) == "sum: 4950.0\n");
  const fs::path file = std::ranges::max(dumped_sources(dump));
  std::vector<std::string> debugger{*gdb, "-batch", "-nx"};
  for (const std::string& command :
       std::vector<std::string>{"set breakpoint pending on", "break " + file.stem().string(), "run", "next",
                                "print core_count", "continue"}) {
    debugger.insert(debugger.end(), {"-ex", command});
  }
  debugger.emplace_back("--args");
  const std::string output = children.run("one kernel", variables, debugger), source = support::read_file(file).value();
  CAPTURE(output);
  CHECK(
      (contains(output, "at " + file.string() + ":") && contains(output, "$1 = 1") && contains(output, "sum: 4950.0")));
  int lines_shown = 0, number = 0;
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line);)
    lines_shown += contains(output, "\n" + std::to_string(++number) + "\t" + line + "\n") ? 1 : 0;
  CHECK(lines_shown == 2);
}
