// Kernels that are generated and compiled for other processors give the interpreter's bits.
#include "codegen/other_processor.h"
#include "device/cpu/c_backend.h"
#include "device/cpu/llvm_backend.h"
#include "device/modules.h"
#include "property/case.h"
#include "support/file.h"
#include "support/format.h"
#include "uop/evaluate.h"
#include "uop/tensors.h"

namespace mind::property {
namespace {

/// Transcendentals, a product, masks, gathers and transposition, none a whole number of vectors; and random graphs.
std::vector<Case> cases_for_processors(int usual_seeds) {
  std::vector<Case> cases;
  {
    const Runtime runtime(interpreted());
    Random random(1);
    const Tensor x = random_tensor(random, {1001}, f32, 8), wide = random_tensor(random, {203}, f64, 8);
    const Tensor a = random_tensor(random, {19, 300}, f32), b = random_tensor(random, {300, 37}, f32);
    const Tensor bytes = random_tensor(random, {21, 67}, u8), places = (bytes % 37).cast(i64).realize();
    cases.push_back(Case::of({exp(x), log(x), sin(x), tanh(x), erf(x), x.cast(f16), exp(wide), sqrt(wide)}));
    cases.push_back(Case::of({relu(matmul(a, b)), softmax(a), a.transpose(0, 1) * 2, bytes + 1, take(x, places)}));
    // Every second pixel under a mask, and a last block whose masks are empty.
    const Tensor images = random_tensor(random, {2, 3, 9, 37}, f32), filters = random_tensor(random, {3, 1, 5, 5}, f32);
    cases.push_back(Case::of({conv2d(images, filters, {.stride = 2, .padding = 2, .groups = 3}),
                              sum(random_tensor(random, {2500, 59}, f32), 0)}));
    // Rows of bf16 that are transposed as words: streamed, packed and copied. The slice begins inside a word.
    const Tensor left = a.cast(bf16).realize(), right = random_tensor(random, {37, 300}, bf16).transpose(0, 1);
    cases.push_back(Case::of({matmul(left.slice(0, 0, 1), right), matmul(left, right), right.cast(f32),
                              matmul(left.slice(0, 0, 1).slice(1, 1, 300), right.slice(0, 1, 300))}));
  }
  for_each_seed(usual_seeds, [&](uint64_t seed) { cases.push_back(Case::random(seed + 2000, 10'000)); });
  return cases;
}

exec::Arguments uploaded(const Case& test, device::Device& device, const exec::Context& context) {
  exec::Arguments arguments = test.arguments;
  for (size_t slot = 0; slot < arguments.inputs.size(); ++slot) {
    const uop::UOp& input = test.request.inputs[slot];
    const size_t bytes = exec::bytes_of(evaluate(uop::elements_of(input), arguments.symbols), input.dtype());
    const exec::StoragePtr there = context.allocate(device, bytes);
    device.upload(there->address(), reinterpret_cast<const void*>(arguments.inputs[slot].storage->address()), bytes);
    arguments.inputs[slot].storage = there;
  }
  return arguments;
}

Elements downloaded(const Case& test, const uop::UOp& node, device::Device& device, const exec::Storage& storage) {
  const size_t bytes = exec::bytes_of(evaluate(uop::elements_of(node), test.arguments.symbols), node.dtype());
  const exec::Storage here(exec::find_device("cpu"), bytes, nullptr);
  device.download(reinterpret_cast<void*>(here.address()), storage.address(), bytes);
  return test.read(node, here);
}

/// Launches every case before it reads any. Some kernel's source must have the type `vector`.
void check_on(device::Device& device, const std::vector<Case>& cases, const std::string& vector) {
  const support::TemporaryDirectory dump;
  exec::Context context({.max_threads = 3, .device = "cpu", .dump_dir = dump.path()});
  std::vector<std::vector<exec::StoragePtr>> results;
  for (const Case& test : cases) {
    results.push_back(exec::make_plan(test.request, device, context)->run(context, uploaded(test, device, context)));
  }
  for (size_t i = 0; i < cases.size(); ++i) {
    INFO(cases[i].listing);
    std::vector<Elements> outputs;
    for (const exec::StoragePtr& storage : results[i]) {
      outputs.push_back(downloaded(cases[i], cases[i].request.outputs[outputs.size()], device, *storage));
    }
    cases[i].check_against_interpreter(outputs);
  }
  CHECK(std::ranges::any_of(std::filesystem::directory_iterator(dump.path()), [&](const auto& file) {
    const std::string source = support::read_file(file).value();
    return file.path().filename().native().starts_with("product") && source.find(vector) != std::string::npos;
  }));
}

std::string vector_of_floats(const std::string& backend, int bytes) {
  if (backend == "clang") return support::text("fma_f32x{}(", bytes / 4);
  return backend == "llvm" ? support::text("llvm.fma.v{}f32", bytes / 4) : support::text("vector<{}xf32>", bytes / 4);
}

#if defined(__x86_64__)
TEST_CASE("SSE2 without FMA, AVX2 and AVX-512 give the same bits on each backend") {
  const std::vector<Case> cases = cases_for_processors(3);
  for (const int bytes : {16, 32, 64}) {
    device::cpu::Processor processor{bytes == 16   ? "x86-64"
                                     : bytes == 32 ? "x86-64-v3"
                                                   : "x86-64-v4",
                                     device::cpu::host_target()};
    if (processor.target.vector_bytes < bytes) {
      MESSAGE("skipped: this processor is not ", processor.name);
      continue;
    }
    processor.target.vector_bytes = bytes;
    processor.target.vector_registers = bytes == 64 ? 32 : 16;
    for (const std::string& name : checks::present_backends({"clang", "llvm", "mlir"})) {
      INFO(name, " for ", processor.name);
      auto backend = name == "clang"  ? make_c_backend("", processor)
                     : name == "llvm" ? make_llvm_backend(processor)
                                      : make_mlir_backend(processor);
      check_on(host_with(std::move(backend)), cases, vector_of_floats(name, bytes));
    }
  }
}
#endif

TEST_CASE("AArch64 gives the same bits under qemu, from C and from LLVM IR") {
  if (!checks::has_programs({"qemu-aarch64", "clang-19", "llc-19", "ld.lld-19"})) return;
  const std::vector<Case> cases = cases_for_processors(8);
  check_on(emulated_aarch64(uop::Target::Language::c), cases, vector_of_floats("clang", 16));
  check_on(emulated_aarch64(uop::Target::Language::llvm), cases, vector_of_floats("llvm", 16));
}

}  // namespace
}  // namespace mind::property
