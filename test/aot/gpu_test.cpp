// Builds for GPUs run on lavapipe, on the double of ROCm, and on CUDA where there is a GPU.
#include "aot/build.h"
#include "device/hip/rocm.h"
#include "device/modules.h"
#include "support/environment.h"
#include "support/format.h"
#include "tensor/checks.h"

namespace checks {
namespace {

using namespace mind;

bool has_device(const char* name) try { return Device(name) != "cpu"; } catch (const DeviceError& error) {
  MESSAGE("skipped: the backend ", std::string(name[0] == 'c' ? "ptx" : name), ": ", std::string(error.what()));
  return false;
}

/// The encoder at two sizes and with a bad index, and the machine.
void check_programs(const AheadOfTimeOptions& options, const std::function<void(Build&)>& compile) {
  Build build(encoder(), options);
  compile(build);
  build.check_against_jit(encoder_inputs(3, 40), {"--runs", "4"});
  build.check_against_jit(encoder_inputs(2, 17));
  const support::Outcome outcome = build.try_to_run({tensor({{1, 50}}), sample_f32({}, 1)});
  CHECK_MESSAGE(outcome.output.find("an index is out of range") != std::string::npos, outcome.output);
  check_machine(options, compile);
}

TensorProgram layers_in_halves() {
  const Tensor mix = sample_f32({256, 768}, 1).cast(f16), filters = sample_f32({64, 64, 3, 3}, 2).cast(bf16);
  const auto layers = [=](const Tensor& x, const Tensor& images) {
    const Tensor heads = (matmul(x, mix) / 8).reshape({1, x.size(0), 3, 4, 64}).permute({2, 0, 3, 1, 4});
    return std::tuple(attention(heads[0], heads[1], heads[2], {.causal = true}),
                      relu(conv2d(images, filters, {.padding = 1})));
  };
  return {layers, {{"x", f16, {"rows", 256}}, {"images", bf16, {2, 64, 28, 28}}}, {.bounds = {{"rows", 512}}}};
}

TEST_CASE("a build for CUDA holds the kernels of its architecture, and says so when there is no driver") {
  if (!has_programs({"gcc", "clang", "cmake"})) return;
  const TensorProgram program = layers_in_halves();
  const Build portable(program, {.target = "cuda"}), hopper(program, {.target = "cuda", .architecture = "sm_90"});
  CHECK(portable.file("model_plan.c").find("mma.sync") != std::string::npos);
  CHECK(portable.file("model_plan.c").find("sm_90") == std::string::npos);
  for (const char* part : {"wgmma", "cp.async.bulk.tensor", "(const Box[])"}) {
    CHECK(hopper.file("model_plan.c").find(part) != std::string::npos);
  }
  hopper.compile(strictly("gcc"));
  hopper.compile(strictly("clang"));
  hopper.compile_with_cmake();
  const support::Outcome outcome = support::run_program(
      {*support::find_program("env"), "CUDA_VISIBLE_DEVICES=-1", hopper.example(), hopper.folder() / "model.weights"});
  CHECK(outcome.status == 1);
  CHECK_MESSAGE(outcome.output.find("the device is absent") != std::string::npos, outcome.output);
}

TEST_CASE("a build for CUDA gives the bits of jit, on tensor cores too") {
  if (!has_device("cuda")) return;
  const auto compile = [](const Build& build) { build.compile(strictly("gcc")); };
  check_programs({.target = "cuda", .architecture = "sm_60"}, compile);
  check_programs({.target = "cuda", .architecture = "native"}, compile);
  for (const char* tensor_cores : {"auto", "mma"}) {
    const Runtime runtime({.device = "cuda", .tensor_cores = tensor_cores});
    const Build build(layers_in_halves(), {.target = "cuda", .architecture = "native"});
    compile(build);
    for (const int64_t rows : {512, 77}) {
      build.check_against_jit({sample_f32({rows, 256}, 3).cast(f16), sample_f32({2, 64, 28, 28}, 4).cast(bf16)},
                              {"--runs", "4"});
    }
  }
}

/// Two threads, each with a session and a stream, keep adding the weight to a vector that stays on the GPU.
constexpr std::string_view on_the_device = R"(#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "model.h"

#define EXPECT(test) if (!(test)) exit(__LINE__)
#define DRIVER(name, ...) EXPECT(((int (*)())dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))(__VA_ARGS__) == 0)

static model_weights weights;

static void* work(void* has_a_stream) {
  model_session session;
  void *context, *stream = NULL;
  float *there, here[4] = {0};
  EXPECT(model_open(&session, &weights) == MODEL_OK);
  DRIVER(cuCtxGetCurrent, &context);
  EXPECT(context == NULL);
  DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
  DRIVER(cuCtxSetCurrent, context);
  if (has_a_stream) DRIVER(cuStreamCreate, &stream, 1);
  DRIVER(cuMemAlloc_v2, &there, 2 * sizeof here);
  DRIVER(cuMemsetD32Async, there, 0, (size_t)4, stream);
  EXPECT(model_run_on_device(&session, &(model_call){{0}, {there + 5}, {there}}, stream) == MODEL_BAD_ARGUMENT);
  for (int run = 0; run < 100; ++run) {
    EXPECT(model_run_on_device(&session, &(model_call){{0}, {there}, {there + 4}}, stream) == MODEL_OK);
    DRIVER(cuMemcpyDtoDAsync_v2, there, there + 4, sizeof here, stream);
  }
  DRIVER(cuMemcpyDtoH_v2, here, there + 4, sizeof here);
  EXPECT(here[0] == 100 && here[3] == 400);
  model_close(&session);
  return NULL;
}

int main(void) {
  pthread_t other;
  EXPECT(model_load_on(&weights, model_file, sizeof model_file, 99) == MODEL_UNSUPPORTED_DEVICE);
  EXPECT(model_load(&weights, model_file, sizeof model_file) == MODEL_OK);
  pthread_create(&other, NULL, work, &other);
  work(NULL);
  pthread_join(other, NULL);
  model_unload(&weights);
}
)";

TEST_CASE("a build for CUDA runs on the caller's memory and stream") {
  if (!has_device("cuda")) return;
  const Build build({[step = tensor({1.0, 2.0, 3.0, 4.0})](const Tensor& x) { return x + step; }, {{"x", f32, {4}}}},
                    {.target = "cuda", .embed_weights = true});
  support::write_file(build.folder() / "model_example.c", on_the_device);
  build.compile({"gcc", "-std=c11", "-pthread"});
  const support::Outcome outcome = support::run_program({build.example()});
  CHECK(outcome.status.value() == 0);
}

TEST_CASE("hipcc compiles the kernels of a build for HIP") {
  if (!has_programs({"hipcc", "cmake"})) return;
  const Build build({[](const Tensor& x) { return softmax(x); }, {{"x", f32, {8, 100}}}}, {.target = "hip"});
  build.compile_with_cmake();
  CHECK(support::read_file(build.example()).value().find("amdgcn-amd-amdhsa--gfx90a") != std::string::npos);
}

// The double's compiler stands in for hipcc.
TEST_CASE("hip: a build runs, and gives the bits of jit" * doctest::skip()) {
  const Runtime runtime({.device = "cpu"});
  const std::string architecture = device::hip::driver().architecture(0);
  check_programs({.target = "hip", .architecture = architecture}, [&](Build& build) {
    for (std::filesystem::path path : std::filesystem::directory_iterator(build.folder())) {
      if (path.extension() != ".hip") continue;
      const std::string source = support::read_file(path).value();
      const size_t end = source.find("(\n", source.find("__launch_bounds__")), start = source.rfind(' ', end) + 1;
      const std::string image =
          device::hip::hiprtc()
              .compile({source.substr(start, end - start), source}, device::hip::hiprtc_options(architecture))
              .image;
      support::write_file(path.replace_extension(".inc"),
                          support::join(image, ",", [](unsigned char byte) { return std::to_string(byte); }) + "\n");
    }
    build.compile(strictly("gcc"));
    build.launcher = {"env", "MIND_DOUBLE_TAKES_PAGEABLE_MEMORY=1",
                      "LD_LIBRARY_PATH=" + support::environment("ROCM_PATH").value() + "/lib"};
  });
}

#ifdef MIND_WEBGPU_INCLUDE_DIR
TEST_CASE("a build for WebGPU runs, with the limits of any adapter and with those of Metal") {
  if (!has_device("webgpu")) return;
  const std::string folder = std::filesystem::path(MIND_WGPU_LIBRARY).parent_path();
  check_programs({.target = "webgpu"}, [&](Build& build) {
    Command compiler = strictly("gcc");
    compiler.insert(compiler.end(), {"-isystem", MIND_WEBGPU_INCLUDE_DIR, MIND_WGPU_LIBRARY, "-Wl,-rpath," + folder});
    build.compile(compiler);
    build.tolerance = 1e-4;
    build.launcher = {"env", "VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation", "NODEVICE_SELECT=1"};
  });

  // More workgroups than one dispatch takes, and bytes that fill no whole word.
  Build build({[](const Tensor& x) { return max(x, 1); }, {{"x", u8, {70'001, 255}}}}, {.target = "metal"});
  build.compile_with_cmake({"-DWEBGPU_INCLUDE_DIR=" MIND_WEBGPU_INCLUDE_DIR, "-DWEBGPU_LIBRARY=" MIND_WGPU_LIBRARY});
  build.check_against_jit({(arange(70'001 * 255) / 997 % 251).cast(u8).reshape({-1, 255})});
}
#else
TEST_CASE("a build for WebGPU runs") { MESSAGE("skipped: webgpu.h was not found"); }
#endif

}  // namespace
}  // namespace checks
