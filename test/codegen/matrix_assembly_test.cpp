// NVIDIA's assembler, which needs no GPU, on the kernels for each generation of tensor cores.
#include <doctest/doctest.h>

#include "device/cuda/nvrtc.h"
#include "device/modules.h"
#include "property/case.h"
#include "property/matrix_program.h"
#include "support/file.h"
#include "support/format.h"
#include "support/process.h"

namespace mind::property {
namespace {

bool mentions(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

std::string ptx_by_nvrtc(const codegen::Generated& code, const uop::Target& target) {
  const auto compiled = device::cuda::nvrtc().compile({code.name, code.text}, device::cuda::nvrtc_options(target));
  return compiled.image.substr(0, compiled.image.find('\0'));
}

/// The PTX of those kernels that use the matrix unit.
std::vector<std::string> matrix_kernels(const Tensors& outputs, uop::Target target) {
  target.allows_tf32 = true;
  std::vector<std::string> all;
  for (const schedule::Kernel& kernel : schedule::schedule(Case::of(outputs).request, target).kernels) {
    if (!kernel.body.contains(uop::Op::Accumulate) && !kernel.body.contains(uop::Op::Attention)) continue;
    const codegen::Generated code = generate(kernel.body, codegen::optimize(kernel.body, target), target);
    all.push_back(target.language == uop::Target::Language::ptx ? code.text : ptx_by_nvrtc(code, target));
  }
  return all;
}

void check_assembly(const std::string& ptx, int capability) {
  const support::TemporaryDirectory folder;
  support::write_file(folder.path() / "kernel.ptx", ptx);
  const support::Outcome outcome =
      support::run_program({support::find_program("ptxas").value(), "--verbose",
                            support::text("-arch=sm_{}{}", capability, capability == 90 ? "a" : ""),
                            folder.path() / "kernel.ptx", "-o", folder.path() / "kernel.cubin"});
  INFO(outcome.output);
  CHECK(outcome.status == 0);
  CHECK(mentions(outcome.output, " 0 bytes stack frame, 0 bytes spill stores"));
  // It says so if it has to run a warpgroup's products one by one, or ignores a change of registers.
  CHECK(!mentions(outcome.output, "Performance Loss"));
  CHECK(mentions(ptx, capability == 90 ? "wgmma.mma_async" : " mma.sync"));
  CHECK(mentions(ptx, "ldmatrix") == (capability < 90));
}

struct Row {
  const char* name;
  Tensors outputs;
  size_t kernels;
  bool is_mapped = true;
};

std::vector<Row> typical_work() {
  const auto weight = [](const Shape& shape, DType dtype = bf16) { return param(zeros(shape, dtype)); };
  const auto gradients = [&](const Tensor& y, const Tensors& operands) {
    return grad(sum(y * weight(y.shape())), operands);
  };
  const Tensor x = weight({2048, 520}), w = weight({2056, 520}), images = weight({16, 64, 28, 28}),
               filters = weight({128, 64, 3, 3});
  const Tensors wide{weight({2, 8, 600, 128}), weight({2, 8, 600, 128}), weight({2, 8, 600, 128})};
  const Tensors narrow{weight({2, 8, 600, 64}), weight({2, 4, 600, 64}), weight({2, 4, 600, 64})};
  const Tensor bytes = zeros({2048, 512}, f8e4m3).realize(), floats = weight({1024, 1024}, f32);
  return {{"linear", gradients(gelu_tanh(linear(x, w, weight({2056}))), {x, w}), 3},
          {"fp8", {scaled_matmul(bytes, bytes.transpose(0, 1), 2, 3)}, 1},
          {"TF32", {matmul(floats, floats)}, 1},
          {"convolution", gradients(silu(conv2d(images, filters, {.padding = 1})), {images, filters}), 3, false},
          {"wide attention", gradients(attention(wide[0], wide[1], wide[2], {.causal = true}), wide), 3},
          {"grouped attention", gradients(attention(narrow[0], narrow[1], narrow[2]), narrow), 3}};
}

TEST_CASE("tensor cores: each generation's kernels have its instructions, and spill nothing") {
  if (!checks::has_programs({"ptxas"})) return;
  const Runtime runtime(interpreted());
  using enum uop::Target::Language;
  for (const Row& row : typical_work()) {
    for (const uop::Target& target :
         {nvidia_target(80), nvidia_target(89), nvidia_target(90), nvidia_target(90, 132, cuda)}) {
      const int capability = std::stoi(target.architecture.substr(3));
      INFO(std::string(row.name), " for sm_", capability, std::string(target.language == cuda ? ", by NVRTC" : ""));
      const std::vector<std::string> kernels = matrix_kernels(row.outputs, target);
      CHECK(kernels.size() == row.kernels);
      for (const std::string& kernel : kernels) {
        check_assembly(kernel, capability);
        CHECK(mentions(kernel, "cp.async.cg") == (capability < 90 || !row.is_mapped));
      }
    }
  }
}

TEST_CASE("tensor cores: any product, convolution or attention has kernels") {
  const Runtime runtime(interpreted());
  for_each_seed(18, [](uint64_t seed) {
    const MatrixProgram program = matrix_program(static_cast<MatrixKind>(seed % 3), seed / 3, false);
    INFO(program.listing);
    CHECK(!matrix_kernels(program.outputs, nvidia_target(seed % 2 == 0 ? 90 : 89)).empty());
  });
}

}  // namespace
}  // namespace mind::property
