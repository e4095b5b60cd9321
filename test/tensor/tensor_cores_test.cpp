// Each kind of matrix unit against the same device without one. Other devices have none, and skip these.
#include "property/matrix_program.h"
#include "tensor/checks.h"

namespace mind::property {
namespace {

bool has_tensor_cores() { return zeros({}).device().name().starts_with("cuda"); }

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

}  // namespace
}  // namespace mind::property
