// A program has no authority but what it is granted.
#include "io/files.h"
#include "language/programs.h"

namespace {

using namespace mind;
using namespace checks;

/// In a program's text, `~` stands for its folder.
struct Folder : files::Scratch {
  Folder() {
    create_directory(*this / "été");
    save_npy(*this / "été/in.npy", tensor({1.0, 2.0}));
  }

  std::filesystem::path program(std::string_view text) const {
    std::string whole;
    for (const char letter : text) whole += letter == '~' ? (*this / "été").string() : std::string(1, letter);
    return write("été/le modèle.mind", whole);
  }
};

constexpr std::string_view needs_all = R"(
  fn twice(x) {
    c_kernel("twice", """void twice(float* y, const float* x) { y[0] = 2 * x[0]; y[1] = 2 * x[1]; }""", output([2]), x)
  }
  fn forward(x: Tensor<f32, 2>) {
    let y = x + load("~/in.npy")
    if sum(x) > 0 { save("~/out.safetensors", y) save("~/out.safetensors", x, "given") }
    if sum(x) > 10 then twice(y) else y
  }
  fn plain(x: Tensor<f32, 2>) { x })";

TEST_CASE_FIXTURE(Folder, "capabilities: a denied program compiles nothing, launches nothing and touches no file") {
  const std::filesystem::path path = program(needs_all);
  std::filesystem::remove(*this / "été/in.npy");  // an attempt to read it would be another error
  for (const std::string missing : {"fileread", "filewrite", "native"}) {
    RuntimeConfig config{.allow = {"fileread", "filewrite", "native"}};
    std::erase(config.allow, missing);
    const Runtime runtime(config);
    CHECK_FAILS(load_program(path), CapabilityError, ("needs " + missing + ", which").c_str());
    CHECK((runtime.stats().kernels_launched == 0 && runtime.stats().kernels_compiled == 0));
    CHECK(!exists(*this / "été/out.safetensors"));
  }
  CHECK_FAILS(load_source(path), CapabilityError, "--allow fileread --allow filewrite --allow native");
  CHECK(values(load_source(path, {.function = "plain"})({ones({2})})[0]) == exactly({1, 1}));
  CHECK_FAILS(Runtime({.allow = {"network"}}), Error, "'network' is no capability");
}

TEST_CASE(
    "capabilities: what a program needs is found in both branches, in loops that never run, and in initialisers") {
  for (const char* text :
       {R"(if true then 1 else load("a.npy"))", R"({ for i in 0..0 { load("a.npy") } 1 })",
        R"(param w = load("a.npy") fn forward() { 1 })", R"(save("a.npy", 1) fn forward() { 1 })",
        R"(fn f() { cuda_kernel("k", "", grid = 1, block = 1) } let a = if false then f() else 1 a)"}) {
    INFO(std::string(text));
    CHECK_THROWS_AS((void)parse_source(text), CapabilityError);
  }
}

TEST_CASE_FIXTURE(Folder, "capabilities: a granted program reads, writes in the branch taken, and runs its kernel") {
  Runtime runtime({.device = "cpu", .trace = true, .allow = {"fileread", "filewrite", "native"}});
  const TensorProgram loaded = load_source(program(needs_all));
  const std::filesystem::path out = *this / "été/out.safetensors";
  CHECK(values(loaded({tensor({-1.0, -1.0})}).at(0)) == exactly({0, 1}));
  CHECK(!exists(out));
  const std::vector<Tensor> results = loaded({tensor({10.0, 20.0})});
  CHECK((results.size() == 1 && values(results[0]) == exactly({22, 44})));
  CHECK(files::identical(load_safetensors(out), {{"y", tensor({11.0, 22.0})}, {"given", tensor({10.0, 20.0})}}));
  CHECK(runtime.execution_trace().capabilities == std::vector<std::string>{"fileread", "filewrite", "native"});
  CHECK_FAILS(loaded.forward({ones({2})}), TraceError, "can only be run");

  const Runtime denying;
  CHECK_THROWS_AS(loaded.for_current_runtime()({ones({2})}), CapabilityError);
  CHECK(denying.stats().kernels_launched == 0);
}

TEST_CASE("capabilities: a granted kernel in CUDA runs with its grid, and only on CUDA") {
  const Runtime runtime({.allow = {"native"}});
  const char* text = R"mind(fn forward(x: Tensor<f32, 6>) {
    cuda_kernel("scale", """
        __global__ void scale(float* y, const float* x, float a) {
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            y[i] = a * x[i] + blockIdx.x;
        }
    """, output([6]), x, 2.0, grid = 2, block = 3)
  })mind";
  const Tensor x = arange(6).cast(f32);
  if (x.device().name().starts_with("cuda")) {
    CHECK(values(result_of(text, {x})) == exactly({0, 2, 4, 7, 9, 11}));
  } else {
    CHECK_FAILS(result_of(text, {x}), Error, "scale is for CUDA");
  }
}

TEST_CASE_FIXTURE(Folder, "capabilities: check_source lists them, and needs none") {
  const SourceSummary summary = check_source(program(needs_all));
  const std::vector<std::string> all{"fileread", "filewrite", "native"};
  CHECK((summary.capabilities == all && !summary.is_complete));
  REQUIRE(summary.functions.size() == 2);
  CHECK((summary.functions[0].capabilities == all && summary.functions[1].capabilities.empty()));

  const std::filesystem::path faulty = program(R"(load("~/in.npy") + ones([3]))");
  CHECK(check_source(faulty).capabilities == std::vector<std::string>{"fileread"});
  const Runtime reading({.allow = {"fileread"}});
  CHECK_THROWS_AS((void)check_source(faulty), ShapeError);
  CHECK_FAILS(load_source(program(R"(load("~/none.npy"))")), FormatError, "none.npy");
}

}  // namespace
