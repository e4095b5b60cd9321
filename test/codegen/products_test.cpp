// Products and convolutions of every build, for processors of every build, against the interpreter.
#include <doctest/doctest.h>

#include "codegen/model.h"
#include "property/case.h"
#include "support/format.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::property {
namespace {

/// Small caches make small products take the paths of large ones.
uop::Target random_processor(Random& random) {
  uop::Target target;
  target.vector_bytes = random.pick({16, 32, 64, 64});
  target.vector_registers = target.vector_bytes == 32 ? 16 : 32;
  target.processors = random.pick({1, 2, 16});
  target.level2_bytes = random.pick({32 << 10, 256 << 10, 2 << 20});
  return target;
}

/// Without NaN, of which one would hide a whole row's mistakes.
Tensor ordinary(Random& random, const Shape& shape, DType dtype = f32) {
  std::vector<float> data(zeros(shape).numel());
  for (float& value : data) value = static_cast<float>(random.between(-1000, 1000)) / 777;
  return tensor(data, shape).cast(dtype).realize();
}

Tensor matrix_of(Random& random, int64_t rows, int64_t columns, DType dtype) {
  if (random.one_in(2)) return ordinary(random, {rows, columns}, dtype);
  return ordinary(random, {columns, rows}, dtype).transpose(0, 1);
}

Case product_case(Random& random, int64_t most_multiplies) {
  const int64_t rows = random.pick<int64_t>({1, 2, 7, 24, random.between(1, 70)});
  const int64_t columns = random.pick<int64_t>({1, 16, 64, 96, random.between(1, 200)});
  const int64_t depth = std::min(random.pick<int64_t>({9, 256, 576, 1300}), most_multiplies / (rows * columns) + 1);
  const DType dtype = random.pick({f32, f32, f32, bf16, f64});
  Tensor y = matmul(matrix_of(random, rows, depth, dtype), matrix_of(random, depth, columns, dtype));
  y = y + ordinary(random, {columns}, dtype);
  if (random.one_in(4)) y = tanh(y);
  Case test = Case::of({random.one_in(3) ? y.transpose(0, 1) : y});
  test.listing = support::text("{} x {} x {}", rows, depth, columns);
  return test;
}

/// Two layers with a pool between them, and perhaps their gradients.
Case convolution_case(Random& random, int64_t longest_side) {
  const int64_t side = random.between(4, longest_side), size = random.pick({1, 3, 3}), stride = random.pick({1, 1, 2});
  const int64_t channels = random.pick({1, 3, 30}), middle = random.pick({8, 16, 20}), last = random.pick({4, 16});
  const int groups = random.pick({1, 2, static_cast<int>(middle)});
  const Tensor x = param(ordinary(random, {random.between(1, 2), channels, side, side + 1}));
  const Tensor first = param(ordinary(random, {middle, channels, size, size}));
  const Tensor second = param(ordinary(random, {groups == middle ? middle : last, middle / groups, 3, 2}));
  const Tensor bias = param(ordinary(random, {middle}));
  const Tensor hidden = relu(conv2d(x, first, {.stride = stride, .padding = size / 2, .bias = bias}));
  Tensor y = conv2d(max_pool2d(hidden, 2), second, {.stride = random.pick({1, 2}), .padding = 1, .groups = groups});
  if (random.one_in(2)) y = sum(y, {2, 3});
  Tensors outputs{y};
  if (random.one_in(2)) outputs = grad(sum(y * y), {x, first, second, bias});
  if (random.one_in(4)) outputs.push_back(cumsum(hidden, -1).flatten());
  Case test = Case::of(outputs);
  test.listing = support::text("side {}, {} to {} to {} channels, size {}, stride {}, groups {}", side, channels,
                               middle, last, size, stride, groups);
  return test;
}

/// About half of the inputs count as weights.
Case layer_case(Random& random, bool convolves, bool small) {
  const Runtime runtime(interpreted());
  Case test = convolves ? convolution_case(random, small ? 6 : 15) : product_case(random, small ? 60'000 : 3'000'000);
  for (int input = 0; input < std::ssize(test.request.inputs); ++input) {
    if (random.one_in(2)) test.request.weights.push_back(input);
  }
  return test;
}

TEST_CASE("products: tiles keep to their memory, on a model of any processor") {
  for_each_seed(40, [](uint64_t seed) {
    Random random(seed);
    const Case test = layer_case(random, seed % 4 == 0, true);
    check_on_model(test, random_processor(random), codegen::optimize);
  });
}

TEST_CASE("products: any processor's tiles give the interpreter's bits here") {
  for_each_seed(16, [](uint64_t seed) {
    Random random(~seed);
    const Case test = layer_case(random, seed % 4 == 0, false);
    INFO(test.listing);
    const uop::Target other = random_processor(random);
    test.check_against_interpreter(
        test.run({.max_threads = 3, .device = "cpu"}, [&](const uop::UOp& kernel, const uop::Target& host) {
          return codegen::optimize(kernel, seed % 8 < 4 ? host : other);
        }));
  });
}

TEST_CASE("products: the heads of a batch are merged without a division at each step of the sum") {
  const Runtime runtime(interpreted());
  Random random(1);
  const Tensor heads = ordinary(random, {3, 12, 8, 32});
  const Case test = Case::of({matmul(heads.transpose(1, 2).reshape({3, 8, 384}), ordinary(random, {384, 32}))});
  int sums = 0;
  check_on_model(test, uop::Target(), [&](const uop::UOp& kernel, const uop::Target& target) {
    codegen::Transformer transformer = codegen::optimize(kernel, target);
    for (const uop::UOp& loop : find_all(transformer.kernel(), uop::Op::Loop)) {
      if (axis_of(loop).role != uop::Role::product) continue;
      ++sums;
      const uop::UOps nodes = topological_order(loop[2], [](const uop::UOp& at) { return !at.is(uop::Op::Stage); });
      CHECK(std::ranges::none_of(nodes, [&](const uop::UOp& node) {
        return (node.is(uop::Op::FloorDiv) || node.is(uop::Op::Mod)) && depends_on(node, loop[0]);
      }));
    }
    return transformer;
  });
  CHECK(sums > 0);
}

}  // namespace
}  // namespace mind::property
