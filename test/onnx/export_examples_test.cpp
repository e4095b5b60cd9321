// The examples' models leave as the graphs that a person would draw.
#if __has_include("language_model.h")

#include "language_model.h"
#include "network.h"
#include "onnx/exported.h"

namespace exported {
namespace {

using namespace mind;

TEST_CASE("export: the demo's network") {
  const Runtime runtime(checks::interpreter());
  const TensorProgram program = Network().program();
  CHECK(operators_of(program) ==
        "Cast Div Sub Div Squeeze Conv Relu MaxPool Squeeze Conv Relu MaxPool Reshape Gemm Relu Gemm");
  check_at("demo", program, {1, 2});
}

TEST_CASE("export: GPT-2 and Llama") {
  const Runtime runtime(checks::interpreter());
  const auto gpt2 = load_language_model(fixtures::folder() / "language_models/gpt2");
  const std::string operators = operators_of(gpt2->program());
  CHECK(operators.ends_with(
      "LayerNormalization MatMul Add Reshape Transpose Slice Slice Slice Transpose MatMul Mul Where "
      "Softmax MatMul Transpose Reshape MatMul Add Add LayerNormalization MatMul Add Gelu MatMul "
      "Add Add LayerNormalization Transpose MatMul"));
  CHECK(operators.find("Expand") == std::string::npos);
  check_at("gpt2", gpt2->program(), {1, 3});
  check_at("llama", load_language_model(fixtures::folder() / "language_models/llama")->program(), {1, 3});
}

}  // namespace
}  // namespace exported

#endif
