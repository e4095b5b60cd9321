#include "imported.h"

namespace mind::bench {
namespace {

/// Tokens that any vocabulary has, of one segment, and none of them masked.
Tensor operand_for(const TensorSpec& spec, const std::vector<int64_t>& shape) {
  if (spec.dtype == f32) return randn(shape);
  return spec.name == "input_ids" ? randint(30'000, shape) : full(shape, spec.name == "attention_mask", spec.dtype);
}

}  // namespace

Workload imported(const std::filesystem::path& file, const std::vector<int64_t>& extents, bool symbolic) {
  TensorProgram program = load_onnx(file);
  std::map<std::string, int64_t> given;
  Tensors operands;
  Workload workload = {
      .inputs = {{"path", from_bytes(std::as_bytes(std::span(file.native())), {-1}, u8)}}, .call = {}, .results = {}};
  for (const TensorSpec& spec : program.inputs()) {
    std::vector<int64_t> shape;
    for (const AxisSpec& axis : spec.shape) {
      if (axis.is_dynamic() && !given.contains(axis.name)) given.emplace(axis.name, extents.at(given.size()));
      shape.push_back(axis.is_dynamic() ? given.at(axis.name) : axis.extent);
    }
    workload.inputs[spec.name] = operands.emplace_back(operand_for(spec, shape).realize());
  }
  if (symbolic) {
    for (auto& [name, extent] : given) extent *= 2;
    program = load_onnx(file, {.bounds = given});
  }
  workload.results = [=] { return program(operands); };
  workload.call = workload.results;
  workload.call();
  return workload;
}

}  // namespace mind::bench
