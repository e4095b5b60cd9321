// The recipes for kernels that are bound by memory, on a model of a GPU with so few processors that small tensors reach
// their widest forms.
#include <doctest/doctest.h>

#include "codegen/model.h"
#include "schedule/prepare.h"
#include "schedule/skinny.h"
#include "uop/build.h"

namespace mind::property {
namespace {

using namespace uop;

/// Checks the results too.
std::vector<codegen::Generated> checked_kernels(const Case& test, const Target& target = nvidia_target(90, 1)) {
  check_on_model(test, target);
  std::vector<codegen::Generated> all;
  for (const schedule::Kernel& kernel : schedule::schedule(test.request, target).kernels) {
    all.push_back(generate(kernel.body, codegen::optimize(kernel.body, target), target));
  }
  return all;
}

bool uses(const codegen::Generated& code, const char* instruction) {
  return code.text.find(instruction) != std::string::npos;
}

bool moves_16_bytes(const codegen::Generated& code) {
  return uses(code, "ld.global.nc.v4") && uses(code, "st.global.v4");
}

/// With the order of summation that a GPU gives its skinny products, so that the interpreter is an exact oracle.
Case in_the_order_of_a_gpu(const Tensors& outputs) {
  Case test = Case::of(outputs);
  const UOp graph = schedule::prepare(tuple(test.request.outputs));
  test.request.outputs = schedule::reduce_skinny_products(graph, nvidia_target(90)).sources();
  return test;
}

TEST_CASE("elementwise work of any length moves 16 bytes at a time") {
  const Runtime runtime(interpreted());
  Random random(0);
  for (const DType dtype : {f32, bf16, f16}) {
    for (const Shape& shape : {Shape{4096}, Shape{4099}, Shape{37, 121}}) {
      const Tensor x = random_tensor(random, shape, dtype), y = random_tensor(random, shape, dtype);
      CHECK(moves_16_bytes(checked_kernels(Case::of({x * y + 1}))[0]));
    }
  }
}

TEST_CASE("what belongs to a long row of odd length is computed once for all of a thread's elements") {
  const Runtime runtime(interpreted());
  Random random(0);
  const Tensor x = random_tensor(random, {3, 2501}, bf16), scale = random_tensor(random, {3, 1}, bf16);
  const std::string text = checked_kernels(Case::of({x * sqrt(scale)})).back().text;
  // One for the threads at the end of a row, and one for the others.
  CHECK(text.find("sqrt.rn") != text.npos);
  CHECK(text.find("sqrt.rn", text.find("sqrt.rn") + 1) == text.rfind("sqrt.rn"));
}

TEST_CASE("a transpose loads and stores runs") {
  const Runtime runtime(interpreted());
  Random random(0);
  for (const DType dtype : {f32, bf16}) {
    const Tensor matrix = random_tensor(random, {72, 264}, dtype),
                 images = random_tensor(random, {6, 40, 6, 12}, dtype);
    CHECK(moves_16_bytes(checked_kernels(Case::of({matrix.transpose(0, 1)}))[0]));
    CHECK(moves_16_bytes(checked_kernels(Case::of({relu(images.permute({0, 2, 3, 1}))}))[0]));
    const Tensor odd = random_tensor(random, {67, 67}, dtype);
    for (const Target& target : {nvidia_target(90, 1), gpu_target()}) {
      CHECK(checked_kernels(Case::of({odd + odd.transpose(0, 1)}), target)[0].workgroup[1] > 1);
    }
  }
}

TEST_CASE("teams sum down columns, with neighbouring threads on neighbouring columns") {
  const Runtime runtime(interpreted());
  Random random(0);
  for (const DType dtype : {f32, bf16}) {
    for (const Shape& shape : {Shape{1024, 64}, Shape{2100, 72}, Shape{3000, 24}, Shape{100, 37}}) {
      const Tensor x = random_tensor(random, shape, dtype), scale = random_tensor(random, {shape[0], 1}, dtype);
      for (const Tensor& result : {sum(x * scale, 0), argmax(x, 0), softmax(x, 0)}) {
        const std::array<int, 2> workgroup = checked_kernels(Case::of({result}))[0].workgroup;
        CHECK((workgroup == std::array{8, 32} || workgroup == std::array{32, 8}));
      }
    }
  }
  const Tensor wide = random_tensor(random, {256, 128}, bf16);
  CHECK(uses(checked_kernels(Case::of({sum(wide, 0)}))[0], "ld.global.nc.v4"));
}

TEST_CASE("every answer to the questions of teams gives the same bits") {
  const Runtime runtime(interpreted());
  Random random(0);
  const Tensor x = random_tensor(random, {1100, 21}, bf16), vector = random_tensor(random, {1100}, bf16);
  const Tensor long_rows = random_tensor(random, {17, 17'000}, f16);
  const Target target = nvidia_target(90, 1);
  size_t questions = 0;
  for (const Tensor& result : {softmax(x, 0), sum(x.reshape({21, 1100}) * vector, 1), logsumexp(long_rows, 1)}) {
    const Case test = Case::of({result});
    const codegen::Transformer usual =
        codegen::optimize(schedule::schedule(test.request, target).kernels[0].body, target);
    for (const codegen::Question& question : usual.questions()) {
      for (const int64_t option : question.options) {
        check_on_model(test, target, [&](const UOp& kernel, const Target& same) {
          return codegen::optimize_with(kernel, same, {{question.name, option}});
        });
      }
    }
    questions += usual.questions().size();
  }
  CHECK(questions == 4);
}

TEST_CASE("pooling with channels last takes runs of channels") {
  const Runtime runtime(interpreted());
  Random random(0);
  const Tensor images = random_tensor(random, {2, 16, 16, 32}, bf16).permute({0, 3, 1, 2});
  const Tensor pooled = max_pool2d(images, 3, {.stride = 2, .padding = 1}).permute({0, 2, 3, 1});
  CHECK(moves_16_bytes(checked_kernels(Case::of({pooled}))[0]));
}

TEST_CASE("a norm that keeps its statistics is one kernel") {
  const Runtime runtime(interpreted());
  Random random(0);
  const Tensor x = param(random_tensor(random, {2, 5, 96}, f32)), y = layer_norm(x);
  const Tensor mixed = y.flip(0) * random_tensor(random, {96}, f32) + sum(y.flip(1), {0, 1});
  const Tensor gradient = grad(sum(square(mixed)), {x})[0];
  const Case test = Case::of({y, gradient});
  const schedule::Schedule plan = schedule::schedule(test.request, nvidia_target(90));
  CHECK(std::ranges::count(plan.kernels[0].arrays, plan.outputs[0]) == 1);
  check_on_model(test, nvidia_target(90));
}

TEST_CASE("cross entropy over many classes keeps no wide copy of its logits") {
  const Runtime runtime(interpreted());
  Random random(0);
  const Tensor x = param(random_tensor(random, {17, 17'411}, bf16));
  const Tensor loss = cross_entropy(x * 2, arange(17) * 1000);
  const Case test = Case::of({loss, grad(loss, {x})[0]});
  synchronize();
  for (const schedule::Array& array : schedule::schedule(test.request, nvidia_target(90, 1)).arrays) {
    CHECK((array.dtype == bf16 || array.elements.bounds().max < 17'411));
  }
  CHECK(checked_kernels(test).size() <= 5);
}

TEST_CASE("many threads share a scatter, and each place gets its updates in order") {
  const Runtime runtime(interpreted());
  Random random(0);
  const Tensor table = param(random_tensor(random, {50, 12}, f32)), places = randint(50, {203}).realize();
  const Case test = Case::of(grad(sum(embedding(places, table) * random_tensor(random, {203, 12}, f32)), {table}));
  synchronize();
  for (const Target& target : {nvidia_target(90), gpu_target(), gpu_target(104, Target::Language::hip)}) {
    const codegen::Generated scatter = checked_kernels(test, target).back();
    CHECK(scatter.shards.bounds().max * scatter.workgroup[0] >= 64 * 12);
  }
}

TEST_CASE("a Winograd convolution has the interpreter's bits") {
  const Runtime runtime(interpreted());
  Random random(0);
  const Tensor x = random_tensor(random, {2, 6, 5, 4}, f32), weight = random_tensor(random, {7, 6, 3, 3}, f32);
  check_on_model(Case::of({conv2d(x, weight, {.padding = 1, .winograd = true})}), nvidia_target(90));
}

TEST_CASE("a scatter into one element takes it from whichever thread has it") {
  const Runtime runtime(interpreted());
  for (const int length : {2, 33, 700}) {
    const Tensor mask = (arange(length) == length - 1).realize();
    check_on_model(Case::of({nonzero(mask)}), nvidia_target(90));
  }
}

TEST_CASE("a large product on a matrix unit leaves a heavy epilogue to another kernel, and keeps only 16-bit values") {
  const Runtime runtime(interpreted());
  const Tensor x = param(zeros({1024, 16}, bf16).realize()), weight = param(zeros({16, 1024}, bf16).realize());
  const auto plan = [](const Tensors& outputs) {
    return schedule::schedule(Case::of(outputs).request, nvidia_target(90));
  };
  CHECK(plan({relu(matmul(x, weight) + 1)}).kernels.size() == 1);
  const Tensor y = gelu_tanh(matmul(x, weight));
  CHECK(plan({y}).kernels.size() == 2);
  for (const schedule::Array& array : plan(grad(sum(square(matmul(y, x))), {weight})).arrays) {
    CHECK((array.dtype == bf16 || array.elements.bounds().max < 1024 * 1024));
  }
}

TEST_CASE("a product in f32 fetches each chunk's first slab during the chunk before") {
  const Runtime runtime(interpreted());
  Random random(0);
  const Tensor a = random_tensor(random, {40, 768}, f32), b = random_tensor(random, {768, 24}, f32);
  const std::string text = checked_kernels(Case::of({matmul(a, b)}))[0].text;
  CHECK(text.find("ld.global") < text.find("loop0"));
}

TEST_CASE("a 16-bit product with a few rows is one reduction, in either layout") {
  const Runtime runtime(interpreted());
  // Sums of these are exact in any order.
  const auto integers = [](const Shape& shape, DType dtype) { return (randint(7, shape) - 3).cast(dtype).realize(); };
  for (const auto& [rows, depth, columns] :
       {std::array<int64_t, 3>{1, 768, 64}, {4, 2048, 24}, {3, 2824, 40}, {2, 333, 17}, {1, 17'408, 16}}) {
    const DType dtype = rows % 2 == 0 ? f16 : bf16;
    const Tensor x = integers({rows, depth}, dtype), across = integers({depth, columns}, dtype);
    const Tensor along = integers({columns, depth}, dtype);
    for (const Tensor& result :
         {matmul(x, across), matmul(x, along.transpose(0, 1)), matmul(along, x.transpose(0, 1))}) {
      const std::vector<codegen::Generated> kernels = checked_kernels(Case::of({result}));
      CHECK(kernels.size() == 1);
      CHECK(kernels[0].name.starts_with("reduce"));
      CHECK((depth % 8 != 0 || uses(kernels[0], "ld.global.nc.v4")));
    }
  }
}

TEST_CASE("a norm, two products of its result and their gate are one kernel") {
  const Runtime runtime(interpreted());
  for (const int64_t rows : {1, 3}) {
    for (const int64_t width : {256, 1280}) {
      const auto normal = [](const Shape& shape) { return randn(shape).cast(bf16).realize(); };
      const Tensor x = normal({rows, width}), gain = normal({width}), gate = normal({64, width}),
                   up = normal({64, width});
      const Tensor y = rms_norm(x, {.weight = gain}), z = layer_norm(x, {.weight = gain, .bias = gain});
      CHECK(checked_kernels(in_the_order_of_a_gpu({silu(linear(y, gate)) * linear(y, up)})).size() == 1);
      CHECK(checked_kernels(in_the_order_of_a_gpu({gelu(matmul(z, normal({width, 64})))})).size() == 1);
    }
  }
}

}  // namespace
}  // namespace mind::property
