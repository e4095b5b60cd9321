// Recipes and passes, on a model of the machine. That shows all but the renderers, with no compiler and no GPU.
#include <doctest/doctest.h>

#include "codegen/model.h"
#include "property/exact.h"
#include "uop/build.h"
#include "uop/loops.h"

namespace mind::property {
namespace {

using namespace uop;

/// One processor of an H100, less its matrix unit.
Target converting_gpu() {
  Target target = nvidia_target(90, 1);
  target.matrix_unit = Target::MatrixUnit::none;
  return target;
}

TEST_CASE("the model notices races and stray accesses") {
  const UOp thread = make(Op::Place, {}, Position{Position::thread_x, 1}), always = boolean(true);
  const UOp memory = make(Op::Buffer, f32, {index(2)}, Binding{0, true});
  const UOp own = store(memory, thread, constant(f32, 1), always), barrier = make(Op::Barrier, {});
  const UOp swapped = store(memory, 1 - thread, constant(f32, 2), always);
  const auto run = [](const UOps& steps, int64_t blocks = 1) {
    Elements elements(2);
    codegen::Program program = codegen::linearize(group(steps));
    program.workgroup = {2, 1};
    run_on_model(program, {blocks, true, {&elements}, {}, {}});
  };
  CHECK_NOTHROW(run({own, barrier, swapped}));
  CHECK_THROWS_WITH(run({own, swapped}), doctest::Contains("race"));
  CHECK_THROWS_WITH(run({own, barrier, swapped}, 2), doctest::Contains("race"));
  CHECK_THROWS_WITH(run({store(memory, thread + 1, constant(f32, 1), always)}), doctest::Contains("strays"));
  CHECK_THROWS_WITH(run({nest({range({0}, thread)}, {barrier})}), doctest::Contains("only some threads"));
}

TEST_CASE("random graphs equal the interpreter on a model of a GPU") {
  // With few processors, small tensors reach the recipes' largest tiles.
  for_each_seed(100, [](uint64_t seed) { check_on_model(Case::random(seed, 30'000), gpu_target(seed % 4 ? 1 : 132)); });
}

TEST_CASE("random graphs equal the interpreter on a model of a GPU that converts halves") {
  for_each_seed(60, [](uint64_t seed) {
    const Case test = Case::random(seed, 30'000);
    // A matrix unit changes how the other operations fuse too.
    const bool multiplies = tuple(test.request.outputs).contains(Op::Contract);
    check_on_model(test, multiplies ? converting_gpu() : nvidia_target(90, 1));
  });
}

TEST_CASE("narrow elements move in words, and halves are rounded in pairs") {
  const Runtime runtime(interpreted());
  Random random(0);
  const auto source = [](const Tensor& result) {
    const Case test = Case::of({result});
    check_on_model(test, converting_gpu());
    const UOp kernel = schedule::schedule(test.request, converting_gpu()).kernels.back().body;
    return generate(kernel, codegen::optimize(kernel, converting_gpu()), converting_gpu()).text;
  };
  const auto has = [](const std::string& text, const char* part) { return text.find(part) != std::string::npos; };
  for (const DType dtype : {bf16, f16, i16, i8, u8, f8e4m3}) {
    CAPTURE(dtype);
    const Tensor x = random_tensor(random, {64, 128}, dtype), y = random_tensor(random, {128}, dtype);
    for (const Tensor& result : {x * y + x, where(x < y, x, 0), x.flip(0), (x.cast(f32) * 1.7).cast(dtype)}) {
      const std::string text = source(result);
      for (const char* narrow : {"16 %r", "8 %r", "16 [", "8 ["}) {
        for (const char* start : {"global.nc.u", "global.nc.s", "global.u", "global.s"}) {
          CHECK(!has(text, (start + std::string(narrow)).c_str()));
        }
      }
    }
    CHECK(has(source(x * y), "x2.f32") == (dtype == bf16 || dtype == f16));
    CHECK(!has(source(x.flip(0)), "x2.f32"));
  }
  for (const DType dtype : {bf16, f16, f32}) check_on_model(Case::of(exact_operations(dtype)), converting_gpu());
}

TEST_CASE("wavefronts of 64 change no bit, and each reduces two rows") {
  const auto wide = [](int processors) { return gpu_target(processors, Target::Language::hip); };
  for_each_seed(40, [&](uint64_t seed) { check_on_model(Case::random(seed, 30'000), wide(seed % 4 ? 1 : 104)); });

  const Runtime runtime(interpreted());
  Random random(0);
  // One team, four rows to a workgroup with the last ones absent, and an even and an odd number of blocks in a row.
  for (const Shape& shape : {Shape{1, 100}, Shape{7, 300}, Shape{2, 2048}, Shape{3, 5000}}) {
    const Tensor x = random_tensor(random, shape, f32);
    const Case test = Case::of({softmax(x), argmax(x, 1)});
    check_on_model(test, wide(1));
    const UOp kernel = schedule::schedule(test.request, wide(1)).kernels[0].body;
    const codegen::Generated code = generate(kernel, codegen::optimize(kernel, wide(1)), wide(1));
    CHECK(code.workgroup[0] == 32);
    CHECK(code.text.find("__shfl(") != std::string::npos);
  }
}

TEST_CASE("random graphs equal the interpreter on a model of a CPU") {
  for_each_seed(100, [](uint64_t seed) {
    Random random(seed);
    const Target target{.architecture = "",
                        .processors = random.pick({1, 2, 16}),
                        .vector_bytes = random.pick({16, 32, 64}),
                        .vector_registers = random.pick({16, 32})};
    check_on_model(Case::random(seed, 60'000), target);
  });
}

TEST_CASE("graphs too large for one kernel equal the interpreter on models of a CPU and a GPU") {
  const Runtime runtime(interpreted());
  Random random(0);
  const Tensor x = random_tensor(random, {6, 35}, f32);
  const auto check_repeated = [&](int times, const std::function<Tensor(const Tensor&)>& step) {
    Tensor y = x;
    for (int i = 0; i < times; ++i) y = step(y);
    for (const Target& target : {Target(), gpu_target()}) check_on_model(Case::of({y}), target);
  };
  check_repeated(500, [&](const Tensor& y) { return y * 0.5 + random_tensor(random, {35}, f32); });
  check_repeated(20, [](const Tensor& y) { return layer_norm(y) + 1; });
  check_repeated(30, [](const Tensor& y) { return y.transpose(0, 1).reshape({10, 21}).flip(1).reshape({6, 35}); });
  check_repeated(30, [](const Tensor& y) { return pad(y, {{0, 0}, {1, -1}}) - pad(y, {{-1, 1}, {0, 0}}); });
  check_repeated(30, [](const Tensor& y) { return concat({y.slice(1, 20, 35), y.slice(1, 0, 20) * 2}, 1); });
}

TEST_CASE("a kernel may store any number of results for each row and for each element") {
  const Runtime runtime(interpreted());
  Random random(0);
  const Tensor x = random_tensor(random, {3, 4, 5}, f32), scale = random_tensor(random, {3, 4, 1}, f32);
  for (const Tensor& row : {min(x, -1, true), exp(scale)}) {
    for (const Tensors& results : {Tensors{x - row, x * row}, {row, x - row, x * row}, {row, -row, x - row, x * row}}) {
      for (const Target& target : {Target(), gpu_target()}) check_on_model(Case::of(results), target);
    }
  }
}

TEST_CASE("a training step equals the interpreter on models of a CPU and a GPU") {
  const Runtime runtime(interpreted());
  Random random(0);
  const Tensors weights{param(random_tensor(random, {4, 1, 3, 3}, f32)),
                        param(random_tensor(random, {8, 4, 3, 3}, f32)), param(random_tensor(random, {72, 10}, f32))};
  Tensor x = random_tensor(random, {8, 1, 12, 12}, f32);
  for (int layer = 0; layer < 2; ++layer) x = max_pool2d(relu(conv2d(x, weights[layer], {.padding = 1})), 2);
  const Tensor loss = cross_entropy(matmul(x.reshape({8, 72}), weights[2]), arange(8));
  const Case test = Case::of(grad(loss, weights));
  synchronize();
  for (const Target& target : {Target(), gpu_target(1), gpu_target()}) check_on_model(test, target);
}

}  // namespace
}  // namespace mind::property
