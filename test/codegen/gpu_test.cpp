// The GPU's recipes and passes, on a model of one. It shows everything but the renderer, with no GPU at hand.
#include <doctest/doctest.h>

#include "codegen/gpu_model.h"
#include "property/case.h"
#include "uop/evaluate.h"

namespace mind::property {
namespace {

using namespace uop;

void run_kernel(const UOp& body, const Target& target, Launch launch) {
  UOp lowered;
  const auto keep = [&](std::string_view, const UOp& kernel) { lowered = kernel; };
  const codegen::Generated code = generate(body, codegen::optimize(body, target), target, keep);
  INFO(code.name);
  codegen::Program program = codegen::linearize(lowered);
  program.workgroup = code.workgroup;
  launch.blocks = evaluate(code.shards, launch.symbols);
  CHECK(program.scratch_bytes[static_cast<size_t>(Space::workgroup)] <= target.workgroup_bytes);
  CHECK(code.workgroup[0] * code.workgroup[1] <= 1024);
  run_on_model(program, launch);
}

void check_on_model(const Case& test, const Target& target) {
  INFO(test.listing);
  const schedule::Schedule plan = schedule::schedule(test.request, target);
  std::vector<Elements> arrays;
  for (const UOp& input : test.request.inputs) {
    arrays.push_back(test.read(input, *test.arguments.inputs[arrays.size()].storage));
  }
  while (arrays.size() < plan.arrays.size()) {
    arrays.emplace_back(evaluate(plan.arrays[arrays.size()].elements, test.arguments.symbols), 0x55);
  }
  for (const schedule::Kernel& kernel : plan.kernels) {
    Launch launch{0, {}, {}, test.arguments.symbols};
    for (const int array : kernel.arrays) launch.buffers.push_back(&arrays[array]);
    for (const int number : kernel.numbers) launch.numbers.push_back(test.arguments.numbers[number]);
    run_kernel(kernel.body, target, launch);
  }
  std::vector<Elements> outputs;
  for (const int array : plan.outputs) outputs.push_back(arrays[array]);
  test.check_against_interpreter(outputs);
}

TEST_CASE("random graphs equal the interpreter on a model of a GPU") {
  // With few processors, small tensors reach the recipes' largest tiles.
  for_each_seed(60, [](uint64_t seed) { check_on_model(Case::random(seed, 30'000), gpu_target(seed % 4 ? 1 : 132)); });
}

TEST_CASE("a training step equals the interpreter on a model of a GPU") {
  const Runtime runtime(interpreted());
  Random random(0);
  const Tensors weights{param(random_tensor(random, {4, 1, 3, 3}, f32)),
                        param(random_tensor(random, {8, 4, 3, 3}, f32)), param(random_tensor(random, {72, 10}, f32))};
  Tensor x = random_tensor(random, {8, 1, 12, 12}, f32);
  for (int layer = 0; layer < 2; ++layer) x = max_pool2d(relu(conv2d(x, weights[layer], {.padding = 1})), 2);
  const Tensor loss = cross_entropy(matmul(x.reshape({8, 72}), weights[2]), arange(8));
  const Case test = Case::of(grad(loss, weights));
  synchronize();
  for (const int processors : {1, 132}) check_on_model(test, gpu_target(processors));
}

}  // namespace
}  // namespace mind::property
