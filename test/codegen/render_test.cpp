// Generated source is accepted by the vendors' tools, with no help from MIND's own flags.
#include <doctest/doctest.h>

#include "property/case.h"
#include "support/file.h"
#include "support/process.h"

namespace mind::property {
namespace {

const bool has_ptxas = support::find_program("ptxas").has_value();

support::Outcome compile(std::vector<std::string> command, const std::filesystem::path& source) {
  command[0] = *support::find_program(command[0]);
  command.insert(command.end(), {source, "-o", source.native() + ".o"});
  return support::run_program(command);
}

std::vector<std::filesystem::path> dump_some_kernels(const std::filesystem::path& folder) {
  const Runtime runtime({.device = "cpu", .cpu_backend = "clang", .dump_dir = folder});
  Random random(0);
  const Tensor x = random_tensor(random, {37, 300}, f32), bytes = random_tensor(random, {101}, u8);
  realize({relu(matmul(x, x.transpose(0, 1)) + 1), softmax(x).cast(f16), argmax(x.cast(f64), 0), bytes % 7 < 3});
  return {std::filesystem::directory_iterator(folder), {}};
}

void check_stands_alone(const std::string& compiler) {
  const support::TemporaryDirectory folder;
  const auto sources = dump_some_kernels(folder.path());
  REQUIRE(sources.size() >= 4);
  for (const auto& source : sources) {
    const support::Outcome outcome = compile({compiler, "-c"}, source);
    CHECK_MESSAGE(outcome.status == 0, outcome.output);
  }
  const support::Outcome refused = compile({compiler, "-c", "-ffast-math"}, sources[0]);
  CHECK(refused.status != 0);
  CHECK(refused.output.find("must not be built with -ffast-math") != std::string::npos);
}

TEST_CASE("dumped C compiles by itself with clang" * doctest::skip(!support::find_program("clang"))) {
  check_stands_alone("clang");
}

TEST_CASE("dumped C compiles by itself with gcc" * doctest::skip(!support::find_program("gcc"))) {
  check_stands_alone("gcc");
}

TEST_CASE("ptxas accepts the PTX of random graphs") {
  if (!has_ptxas) MESSAGE("skipped: ptxas is not on PATH, so the PTX is only generated");
  const support::TemporaryDirectory folder;
  for_each_seed(30, [&](uint64_t seed) {
    const Case test = Case::random(seed);
    INFO(test.listing);
    const uop::Target target = gpu_target(seed % 2 == 0 ? 132 : 2);
    for (const schedule::Kernel& kernel : schedule::schedule(test.request, target).kernels) {
      const std::string text = generate(kernel.body, codegen::optimize(kernel.body, target), target).text;
      if (!has_ptxas) continue;
      support::write_file(folder.path() / "kernel.ptx", text);
      const support::Outcome outcome = compile({"ptxas", "-arch=sm_90", "-O0"}, folder.path() / "kernel.ptx");
      CHECK_MESSAGE(outcome.status == 0, outcome.output);
    }
  });
}

}  // namespace
}  // namespace mind::property
