// Traces an operation, and checks it against its reference.
#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

#include "operations.h"

namespace mind::bench {
namespace {

void check(const Operation& operation, const Tensors& operands, const Tensor& computed) {
  const double tolerance = Workload().tolerance;
  Arrays arrays;
  for (const Tensor& operand : operands) arrays.push_back(operand.to_vector<float>());
  const std::vector<float> result = computed.to_vector<float>();

  // Tails go wrong first, so both ends are among the samples.
  std::vector<size_t> samples = {0, result.size() - 1};
  for (std::mt19937_64 generator; samples.size() < std::min<size_t>(result.size(), 64);) {
    samples.push_back(generator() % result.size());
  }
  for (const size_t position : samples) {
    const double expected = operation.reference(arrays, static_cast<int64_t>(position));
    if (std::abs(result[position] - expected) <= tolerance * (std::abs(expected) + operation.scale)) continue;
    std::ostringstream message;
    message << "element " << position << " is " << result[position] << ", not " << expected;
    throw Error(message.str());
  }
}

Tensors gradients(const Operation& operation, const Tensors& operands) {
  Tensors chosen;
  for (const size_t position : operation.differentiated) chosen.push_back(operands[position]);
  const Tensor result = operation.compute(operands);
  Tensors results = grad(sum(result * operands.back()), chosen);
  if (operation.forward_too) results.push_back(result);
  for (Tensor& tensor : results) tensor = tensor.detach();
  return results;
}

template <class Function>
Workload traced_workload(const Operation& operation, const Tensors& operands, const Function& function) {
  const auto traced = jit(function);
  const auto results = [=] {
    Tensors computed = {traced(operands)};
    check(operation, operands, computed.front());
    return computed;
  };
  Workload workload = {.call = [=] { traced(operands); },
                       .results = results,
                       .flops = operation.flops,
                       .bytes = bytes_of(operands) + bytes_of({traced(operands)}),
                       .scale = operation.scale};
  for (size_t i = 0; i < operands.size(); ++i) workload.inputs[std::to_string(i)] = operands[i];
  return workload;
}

}  // namespace

Workload replay(const Operation& operation) {
  Tensors operands;
  for (const Shape& shape : operation.operands) operands.push_back(randn(shape).realize());
  if (operation.differentiated.empty()) return traced_workload(operation, operands, operation.compute);
  for (const size_t position : operation.differentiated) operands[position] = param(operands[position]);
  return traced_workload(operation, operands, [=](const Tensors& x) { return gradients(operation, x); });
}

}  // namespace mind::bench
