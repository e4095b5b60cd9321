// Builds for a CPU give the bits of `jit`, under any compiler.
#include "../../examples/network.h"
#include "aot/build.h"
#include "device/cpu/hardware.h"
#include "device/modules.h"
#include "property/program.h"
#include "tensor/checks.h"

namespace checks {
namespace {

using namespace mind;

TEST_CASE("tf32, which no CPU has, leaves a build the bits of jit") {
  if (!has_programs({"cc"})) return;
  const Runtime runtime({.device = "cpu", .tf32 = true});
  const Tensor weight = sample_f32({4, 4, 3, 3}, 1).realize();
  const auto convolve = [weight](const Tensor& x) { return conv2d(x, weight, {.padding = 1, .winograd = true}); };
  const Build build(TensorProgram(convolve, {{"x", f32, {1, 4, 6, 6}}}));
  build.compile(strictly("cc"));
  build.check_against_jit({sample_f32({1, 4, 6, 6}, 2)});
}

TEST_CASE("the demo's network is a static program under 1 MB, which needs no PATH, no home and no heap") {
  namespace fs = std::filesystem;
  if (!has_programs({"cmake", "nm"})) return;
  Build build(Network().program(), {.name = "fashion", .bounds = {{"batch", 128}}});
  build.compile_with_cmake({"-DCMAKE_EXE_LINKER_FLAGS=-static"});
  CHECK(fs::file_size(build.example()) < 1'000'000);
  const auto needs = [](const fs::path& file) {
    return support::run_program({*support::find_program("nm"), "--undefined-only", file}).output;
  };
  CHECK(needs(build.example()).find(" U ") == std::string::npos);
  const std::string of_the_library = needs(build.example().parent_path() / "libfashion.a");
  CHECK(of_the_library.find(" U pthread_create") != std::string::npos);
  for (const char* heap : {"alloc", "memalign", "mmap", "open"}) CHECK(of_the_library.find(heap) == std::string::npos);

  const support::TemporaryDirectory home;
  fs::permissions(home.path(), fs::perms::owner_read | fs::perms::owner_exec);
  build.launcher = {"env", "--ignore-environment", "PATH=", "HOME=" + home.path().native()};
  const auto images = [](int64_t batch) { return (sample_f32({batch, 1, 28, 28}, 9) * 127 + 128).cast(u8); };
  build.check_against_jit({images(128)}, {"--threads", "3", "--runs", "5"});
  build.check_against_jit({images(1)});
  build.check_against_jit({images(37)}, {"--threads", "16"});
  CHECK(fs::is_empty(home.path()));
}

void check_encoder(const Build& build, const char* threads) {
  for (const auto& [batch, length] : {std::pair(3, 40), {1, 1}, {2, 17}}) {
    build.check_against_jit(encoder_inputs(batch, length), {"--threads", threads});
  }
}

TEST_CASE("gcc, clang and tcc build one folder, with no flags and no warnings, to the same bits") {
  const Build build(encoder());
  for (const char* compiler : {"gcc", "clang", "tcc"}) {
    INFO(std::string(compiler));
    if (!has_programs({compiler})) continue;
    build.compile(compiler[0] == 't' ? Command{compiler, "-Wall", "-Werror"} : strictly(compiler));
    check_encoder(build, compiler[0] == 't' ? "1" : "3");
  }
}

TEST_CASE("a build for this processor uses its widest vectors") {
  if (!has_programs({"clang"})) return;
  const Build build(encoder(), {.architecture = "native"});
  const std::string widest = "fma_f32x" + std::to_string(device::cpu::host_target().vector_bytes / 4);
  CHECK(build.file("model_plan.c").find(widest) != std::string::npos);
  build.compile(strictly("clang"));
  check_encoder(build, "2");
}

TEST_CASE("a build for AArch64 gives the same bits under qemu") {
  if (!has_programs({"aarch64-linux-gnu-gcc", "qemu-aarch64"})) return;
  Build build(encoder(), {.architecture = "aarch64"});
  // At this level it would fuse multiplications and additions, if the source let it.
  build.compile({"aarch64-linux-gnu-gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-static", "-pthread"});
  build.launcher = {"qemu-aarch64"};
  check_encoder(build, "3");
}

#if defined(__x86_64__)
TEST_CASE("a processor that lacks the kernels' instructions gets a status, and can run those in ISO C") {
  if (!has_programs({"gcc", "qemu-x86_64"})) return;
  Build build({[](const Tensor& x) { return exp(x); }, {{"x", f32, {100}}}});
  build.launcher = {"qemu-x86_64", "-cpu", "Nehalem"};
  build.compile(strictly("gcc"));
  const support::Outcome outcome = build.try_to_run({sample_f32({100}, 1)});
  CHECK(outcome.status == 1);
  CHECK(outcome.output.find("lacks what this build needs") != std::string::npos);
  build.compile({"gcc", "-DMODEL_ISO_C"});
  build.check_against_jit({sample_f32({100}, 1)});
}
#endif

TEST_CASE("a session assigns, draws and branches as jit does, within its memory") {
  if (!has_programs({"gcc", "clang"})) return;
  check_machine({}, [](Build& build) {
    build.compile(strictly("clang"));
    Command compiler = strictly("gcc");
    compiler.insert(compiler.end(), {"-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"});
    build.compile(compiler);
  });
}

TEST_CASE("random programs give the bits of jit from their kernels in ISO C") {
  if (!has_programs({"tcc"})) return;
  property::for_each_seed(6, [](uint64_t seed) {
    const Runtime runtime(interpreter());
    property::Random random(seed);
    const int64_t bound = 2 + property::random_extent(random, 200), width = property::random_extent(random, 100);
    std::string listing;
    const auto body = [&](const Tensor& x) {
      const property::Program written = property::random_program(seed, {x}, 20'000);
      listing = written.listing;
      return written.outputs;
    };
    const Build build({body, {{"x", f32, {"n", width}}}, {.bounds = {{"n", bound}}}});
    INFO(listing);
    build.compile({"tcc"});
    for (const int64_t extent : {bound, random.between(1, bound)}) {
      build.check_against_jit({property::random_tensor(random, {extent, width}, f32)});
    }
  });
}

TEST_CASE("an axis can be fixed, for a program that has to know its extent") {
  if (!has_programs({"gcc"})) return;
  const auto last_row = [](const Tensors& x) { return Tensors{x[0][x[0].size(0).value() - 1] * 2}; };
  const TensorProgram program(detail::ProgramDefinition{
      last_row, {{"x", f32, {"rows", "columns"}}}, {{"y"}}, {}, {{"rows", 9}, {"columns", 9}}});
  CHECK_THROWS_AS(Build{program}, TraceError);
  CHECK_FAILS(Build(program, {.fixed_extents = {{"row", 3}}}), Error, "no dynamic axis 'row'");
  const Build build(program, {.fixed_extents = {{"rows", 3}}});
  build.compile({"gcc"});
  build.check({tensor({{1.0, 2.0}, {3.0, 4.0}, {5.0, 6.0}})}, {tensor({10.0, 12.0})});
}

TEST_CASE("a user's kernel in C is part of the build, and any other is refused") {
  if (!has_programs({"gcc"})) return;
  const Runtime runtime({.device = "cpu"});
  const Kernel scale = Kernel::c("scale", R"(void scale(const float* x, float* y, int64_t n, double by) {
    for (int64_t i = 0; i < n; ++i) y[i] = x[i] * (float)by + 1;
  })");
  const auto twice = [&](const Tensor& x) {
    const Tensor y = scale({exp(x), KernelOutput(x.shape(), f32), x.size(0), 3.0})[0];
    return scale({y, KernelOutput(x.shape(), f32), x.size(0), 0.1F})[0] - x;
  };
  const TensorProgram program(twice, {{"x", f32, {"n"}}}, {.bounds = {{"n", 20}}});
  const Build build(program);
  build.compile({"gcc"});
  build.check_against_jit({sample_f32({13}, 1)});
  CHECK_FAILS(Build(program, {.target = "cuda"}), TraceError, "only those of Kernel::c");

  const Kernel pointer(+[](float* y) { *y = 1; });
  const TensorProgram of_the_host([&](const Tensor& x) { return x + pointer({KernelOutput({}, f32)})[0]; }, {{"x"}});
  CHECK_FAILS(Build(of_the_host), TraceError, "only those of Kernel::c");
}

}  // namespace
}  // namespace checks
