// Each kind of matrix unit against the same device without one. Other devices have none, and skip these.
#include "property/matrix_program.h"
#include "tensor/checks.h"

namespace mind::property {
namespace {

using checks::has_tensor_cores;

std::vector<Elements> results_under(const char* tensor_cores, MatrixKind kind, uint64_t seed, MatrixProgram& program) {
  const Runtime runtime({.tensor_cores = tensor_cores, .tf32 = true});
  program = matrix_program(kind, seed, seed % 4 != 0);
  realize(program.outputs);
  std::vector<Elements> results;
  for (const Tensor& output : program.outputs) results.push_back(elements_of(output));
  return results;
}

void check_both_units(MatrixKind kind, int seeds) {
  if (!has_tensor_cores()) return;
  for_each_seed(seeds, [&](uint64_t seed) {
    MatrixProgram program;
    const std::vector<Elements> expected = results_under("off", kind, seed, program);
    for (const std::string unit : {"auto", "mma"}) {
      INFO(unit, ": ", program.listing);
      const std::vector<Elements> actual = results_under(unit.c_str(), kind, seed, program);
      for (size_t output = 0; output < expected.size(); ++output) {
        CAPTURE(output);
        CHECK(straying(actual[output], expected[output], program.outputs[output].dtype(), program.dtype) == "");
      }
      CHECK((actual == results_under(unit.c_str(), kind, seed, program)));
    }
  });
}

TEST_CASE("tensor cores: products are near the exact ones, and repeat") { check_both_units(MatrixKind::product, 40); }
TEST_CASE("tensor cores: so are convolutions") { check_both_units(MatrixKind::convolution, 10); }
TEST_CASE("tensor cores: so is attention") { check_both_units(MatrixKind::attention, 30); }

TEST_CASE("tensor cores: symbolic rows, depths and lengths") {
  if (!has_tensor_cores()) return;
  const Tensor weight = checks::sample_f32({200, 128}, 1).cast(bf16).realize();
  const auto layer = [&](const Tensor& x) {
    const Tensor heads = x.reshape({1, -1, 2, 64}).transpose(1, 2);
    return Tensors{linear(x, weight), matmul(x.transpose(0, 1), x), attention(heads, heads, heads, {.causal = true})};
  };
  for (const char* unit : {"auto", "mma"}) {
    const Runtime runtime({.tensor_cores = unit});
    const auto traced = jit(layer, {.dynamic = {{.axis = 0, .max = 700, .name = "length"}}});
    for (const int64_t length : {1, 63, 128, 389, 700}) {
      CAPTURE(length);
      const Tensor x = checks::sample_f32({length, 128}, 2).cast(bf16).realize();
      const Tensors actual = traced(x);
      const Runtime exact({.tensor_cores = "off"});
      const Tensors expected = layer(x);
      for (size_t i = 0; i < actual.size(); ++i)
        CHECK(straying(elements_of(actual[i]), elements_of(expected[i]), bf16, bf16) == "");
    }
  }
}

TEST_CASE("tensor cores: no choice of the tuner's changes a bit") {
  if (!has_tensor_cores()) return;
  for_each_seed(6, [](uint64_t seed) {
    const auto results = [&](int tune_ms) {
      const Runtime runtime({.tune_ms = tune_ms, .tf32 = true});
      return elements_of(matrix_program(static_cast<MatrixKind>(seed % 3), 100 + seed, true).outputs[0]);
    };
    CHECK((results(0) == results(300)));
  });
}

BACKEND_TEST("tensor cores: f32 stays exact unless TF32 is asked for, even if it was widened from bf16") {
  const Tensor x = full({64, 64}, 1 + 0x1p-20), ones_in_16_bits = eye(64).cast(bf16).realize();
  CHECK(checks::values(matmul(x, ones_in_16_bits.cast(f32))) == checks::values(x));
}

BACKEND_TEST("tensor cores: scaled_matmul scales in f32, and rounds once") {
  const Tensor a = tensor({{448.0F, 2.0F}, {1.0F, -3.0F}}).cast(f8e4m3),
               b = tensor({{512.0F, 1.0F}, {4.0F, 0.5F}}).cast(f8e5m2);
  const Tensor by_row = param(tensor({{0.125F}, {2.0F}}));
  const Tensor y = scaled_matmul(a, b, by_row, tensor({{1.0F, 4.0F}}), f32);
  CHECK(checks::values(y) == checks::exactly({28673, 224.5, 1000, -4}));
  CHECK(checks::values(grad(sum(y), by_row)) == checks::exactly({229384 + 4 * 449, 498}));
  CHECK(checks::values(scaled_matmul(a, b, 0.25, 0.5, f16)) == checks::exactly({28672, 56.125, 62.5, -0.0625}));
  CHECK_FAILS(scaled_matmul(a, b, ones({2}), 1), ShapeError, "one element or the shape [2, 1], not [2]");
  CHECK_FAILS(scaled_matmul(a, b[0], 1, 1), ShapeError, "needs two matrices");
  CHECK_FAILS(scaled_matmul(a.cast(f32), b, 1, 1), DTypeError, "needs 8- or 16-bit floats");
  CHECK_FAILS(Runtime({.tensor_cores = "wgmma"}), DeviceError, "the choices are auto, mma and off");
}

}  // namespace
}  // namespace mind::property
