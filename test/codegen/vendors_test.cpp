// The vendors' compilers, none of which needs a GPU, on the kernels that other tests make.
//
// While MIND_TEST_RENDER_DIR is set, every graph that any test computes is also rendered into that folder for three
// GPUs. The cases "rendered: ..." then compile what is there, many kernels at a time. test/gpu.cmake runs both steps.
#include <doctest/doctest.h>

#include <mutex>
#include <set>

#include "device/cuda/nvrtc.h"
#include "device/hip/rocm.h"
#include "device/modules.h"
#include "jit/observer.h"
#include "property/case.h"
#include "support/environment.h"
#include "support/file.h"
#include "support/format.h"
#include "support/process.h"

namespace mind::property {
namespace {

namespace fs = std::filesystem;
using Language = uop::Target::Language;
using device::Source;
using doctest::Contains;

struct Vendor {
  Language language;
  const char* extension;
};
constexpr Vendor ptx{Language::ptx, ".ptx"}, cuda{Language::cuda, ".cu"}, hip{Language::hip, ".hip"};

Source rendered(const uop::UOp& kernel, const Vendor& vendor, int processors = 132) {
  const uop::Target target = gpu_target(processors, vendor.language);
  codegen::Generated code = generate(kernel, codegen::optimize(kernel, target), target);
  return {code.name, std::move(code.text)};
}

fs::path render_dir() { return support::environment("MIND_TEST_RENDER_DIR").value_or(""); }

void render_request(const schedule::Request& request) {
  static std::mutex& mutex = *new std::mutex;
  static auto& seen = *new std::set<uint64_t>;
  const std::lock_guard lock(mutex);
  fs::create_directories(render_dir());
  for (const schedule::Kernel& kernel : schedule::schedule(request, gpu_target()).kernels) {
    if (kernel.body.is(uop::Op::Foreign) || !seen.insert(kernel.body->hash).second) continue;
    for (const Vendor& vendor : {ptx, cuda, hip}) {
      const Source source = rendered(kernel.body, vendor);
      support::write_file(render_dir() / (source.name + vendor.extension), source.text);
    }
  }
}

[[maybe_unused]] const bool observing = (exec::observe_requests(render_dir().empty() ? nullptr : render_request), true);

/// One source for many kernels, as a compiler takes longer to start than to build a small one.
std::string joined(const Vendor& vendor, std::span<const fs::path> files) {
  std::string all;
  for (const fs::path& file : files) {
    const std::string source = support::read_file(file).value();
    all += vendor.language == Language::ptx ? source.substr(all.empty() ? 0 : source.find(".visible"))
                                            : support::text("namespace of_{} {{\n#line 1 \"{}\"\n{}}}\n",
                                                            file.stem().native(), file.native(), source);
  }
  return vendor.language == Language::ptx ? all : all + "extern \"C\" __global__ void batch() {}\n";
}

void compile_rendered(const Vendor& vendor, const std::function<std::string(const Source&)>& compile) {
  constexpr size_t batch_size = 100;
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(render_dir())) {
    if (entry.path().extension() == vendor.extension) files.push_back(entry);
  }
  REQUIRE(!files.empty());
  for (size_t start = 0; start < files.size(); start += batch_size) {
    const auto batch = std::span(files).subspan(start, std::min(batch_size, files.size() - start));
    const std::string binary = compile({"batch", joined(vendor, batch)});
    for (const fs::path& file : batch) CHECK_MESSAGE(binary.find(file.stem().native()) != binary.npos, file.native());
  }
}

/// Returns what the program wrote.
std::string output_of(std::vector<std::string> command, const Source& source, const Vendor& vendor) {
  const support::TemporaryDirectory folder;
  const fs::path input = folder.path() / (source.name + vendor.extension), output = folder.path() / "output";
  support::write_file(input, source.text);
  command.insert(command.end(), {input, "-o", output});
  checks::run_tool(std::move(command));
  return support::read_file(output).value();
}

device::gpu::Code with_nvrtc(const Source& source, const char* option = "--fmad=false") {
  std::vector<std::string> options = device::cuda::nvrtc_options(nvidia_target(90));
  std::ranges::replace(options, std::string("--fmad=false"), std::string(option));
  return device::cuda::nvrtc().compile(source, options);
}

device::gpu::Code with_hiprtc(const Source& source) {
  return device::hip::hiprtc().compile(source, device::hip::hiprtc_options("gfx90a"));
}

/// Says so if it is not, in the words that CTest takes for a skipped test.
bool is_present(const std::function<void()>& open) {
  try {
    open();
    return true;
  } catch (const DeviceError& error) {
    MESSAGE("skipped: ", std::string(error.what()));
    return false;
  }
}

TEST_CASE("rendered: ptxas" * doctest::skip()) {
  if (!checks::has_programs({"ptxas"})) return;
  compile_rendered(ptx, [](const Source& batch) { return output_of({"ptxas", "-arch=sm_90", "-O0"}, batch, ptx); });
}

TEST_CASE("rendered: nvrtc" * doctest::skip()) {
  if (is_present(device::cuda::nvrtc))
    compile_rendered(cuda, [](const Source& batch) { return with_nvrtc(batch).image; });
}

TEST_CASE("rendered: hiprtc" * doctest::skip()) {
  if (is_present(device::hip::hiprtc))
    compile_rendered(hip, [](const Source& batch) { return with_hiprtc(batch).image; });
}

/// The one kernel of `compute`, on two matrices.
Source kernel_of(const Vendor& vendor, Tensor (*compute)(const Tensor&, const Tensor&)) {
  const Runtime runtime(interpreted());
  const Tensor x = zeros({64, 64}).realize(), y = ones({64, 64}).realize();
  const auto kernels = schedule::schedule(Case::of({compute(x, y)}).request, gpu_target(1)).kernels;
  REQUIRE(kernels.size() == 1);
  return rendered(kernels[0].body, vendor, 1);
}

Tensor multiply_then_add(const Tensor& x, const Tensor& y) { return x * y + x; }
Tensor square_root(const Tensor& x, const Tensor&) { return sqrt(x); }
Tensor product(const Tensor& x, const Tensor& y) { return matmul(x, y); }
Tensor row_softmax(const Tensor& x, const Tensor&) { return softmax(x); }

bool has(const std::string& text, const char* part) { return text.find(part) != text.npos; }

TEST_CASE("CUDA source forbids contraction by itself, refuses to flush subnormals, and has wide accesses") {
  if (!is_present(device::cuda::nvrtc)) return;
  const Source source = kernel_of(cuda, multiply_then_add);
  const std::string code = with_nvrtc(source, "--fmad=true").image;
  CHECK((has(code, "mul.rn.f32") && has(code, "add.rn.f32")));
  CHECK((!has(code, "fma") && !has(code, "ftz")));
  CHECK((has(code, "ld.global.nc.v4") && has(code, "st.global.v4")));
  CHECK_THROWS_WITH_AS(with_nvrtc(source, "--ftz=true"), Contains("must not be built"), CompileError);
  CHECK_THROWS_WITH_AS(with_nvrtc(source, "--use_fast_math"), Contains("must not be built"), CompileError);
}

TEST_CASE("nvcc accepts CUDA source as it is") {
  if (!checks::has_programs({"nvcc"})) return;
  const Source source = kernel_of(cuda, product);
  const std::string code = output_of({"nvcc", "-ptx", "-Werror=all-warnings"}, source, cuda);
  CHECK((has(code, source.name.c_str()) && has(code, "ld.shared.v4")));
}

TEST_CASE("hipcc accepts HIP source as it is, and neither contracts nor approximates") {
  if (!checks::has_programs({"hipcc"})) return;
  const auto compile = [](const Source& source) {
    return output_of({"hipcc", "--offload-arch=gfx90a", "--cuda-device-only", "-S"}, source, hip);
  };
  const std::string code = compile(kernel_of(hip, multiply_then_add));
  CHECK((has(code, "_mul_f32") && has(code, "_add_f32") && !has(code, "fma")));
  CHECK((has(code, "global_load_dwordx4") && has(code, ".amdhsa_float_denorm_mode_32 3")));
  // That instruction is good to one unit in the last place, so it must be refined if it is there at all.
  CHECK(has(compile(kernel_of(hip, square_root)), "v_fma"));
}

void check_user_kernels(device::gpu::Code (*compile)(const Source&)) {
  const device::gpu::Code code = compile({"step", "__global__ void step(float* x) { *x = 1; }"});
  CHECK(code.entry == "_Z4stepPf");
  CHECK(has(code.image, "_Z4stepPf"));
  CHECK_THROWS_WITH_AS(compile({"step", "__global__ void step() { undeclared; }"}), Contains("undeclared"),
                       CompileError);
}

TEST_CASE("NVRTC gives a kernel's mangled name, or its errors") {
  if (is_present(device::cuda::nvrtc)) check_user_kernels([](const Source& source) { return with_nvrtc(source); });
}

TEST_CASE("NVRTC builds for the newest architecture that both it and the GPU know") {
  if (!is_present(device::cuda::nvrtc)) return;
  CHECK(device::cuda::nvrtc_options(nvidia_target(90))[0] == "--gpu-architecture=compute_90a");
  CHECK(device::cuda::nvrtc_options(nvidia_target(99))[0] == "--gpu-architecture=compute_90");
  CHECK_THROWS_WITH_AS(device::cuda::nvrtc_options(nvidia_target(20)), Contains("older CUDA toolkit"), DeviceError);
}

TEST_CASE("program: compile at exit" * doctest::skip()) {
  static const struct Last {
    ~Last() {
      try {
        with_nvrtc({"step", "__global__ void step() {}"});
      } catch (const DeviceError& error) {
        (void)std::puts(error.what());
      }
    }
  } last;
  CHECK(has(with_nvrtc({"step", "__global__ void step() {}"}).image, ".entry"));
}

TEST_CASE("NVRTC is not called once the process has destroyed it") {
  if (!is_present(device::cuda::nvrtc)) return;
  const support::Outcome outcome =
      support::run_program({fs::read_symlink("/proc/self/exe"), "--no-skip", "-tc=program: compile at exit"});
  CHECK((outcome.status == 0 && has(outcome.output, "nvrtc has shut down")));
}

TEST_CASE("hiprtc gives a kernel's mangled name, or its errors") {
  if (!is_present(device::hip::hiprtc)) return;
  check_user_kernels(with_hiprtc);
  const Source source = kernel_of(hip, row_softmax);
  CHECK(with_hiprtc(source).entry == source.name);
}

}  // namespace
}  // namespace mind::property
