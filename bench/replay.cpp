// Traces an operation on random operands.
#include <optional>

#include "check.h"
#include "operations.h"

namespace mind::bench {
namespace {

template <class Function>
Workload traced_workload(const Operation& operation, const Arithmetic& arithmetic, const Tensors& operands,
                         const Function& function) {
  std::optional<Runtime> with_tf32;
  if (arithmetic.tf32) with_tf32.emplace(RuntimeConfig{.tf32 = true});
  const auto traced = jit(function);

  const double tolerance = arithmetic.tolerance * (arithmetic.is_reduced() ? operation.roundings : 1);
  const auto results = [=] {
    Tensors computed = {traced(operands)};
    if (arithmetic.is_reduced()) {
      check_against_f32(operation, operands, computed, tolerance);
    } else {
      check_samples(operation, operands, computed.front(), tolerance);
    }
    return computed;
  };
  Workload workload = {.call = [=] { traced(operands); },
                       .results = results,
                       .flops = operation.flops,
                       .bytes = bytes_of(operands) + bytes_of({traced(operands)}),
                       .tolerance = arithmetic.is_reduced() ? 2 * tolerance : tolerance,  // The peer rounds too.
                       .scale = operation.scale};
  for (size_t i = 0; i < operands.size(); ++i) workload.inputs[std::to_string(i)] = operands[i];
  return workload;
}

}  // namespace

Tensors Operation::results(const Tensors& x) const {
  const Tensor result = compute(x);
  Tensors chosen;
  for (const size_t position : differentiated) chosen.push_back(x[position]);
  Tensors all = chosen.empty() ? Tensors() : grad(sum(result * x.back()), chosen);
  if (chosen.empty() || forward_too) all.push_back(result);
  for (Tensor& tensor : all) tensor = tensor.detach();
  return all;
}

Workload replay(const Operation& operation, const Arithmetic& arithmetic) {
  Tensors operands;
  for (const Shape& shape : operation.operands) operands.push_back(randn(shape).cast(arithmetic.dtype).realize());
  if (operation.differentiated.empty()) return traced_workload(operation, arithmetic, operands, operation.compute);
  for (const size_t position : operation.differentiated) operands[position] = param(operands[position]);
  return traced_workload(operation, arithmetic, operands, [=](const Tensors& x) { return operation.results(x); });
}

}  // namespace mind::bench
