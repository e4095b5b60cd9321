// A program at particular extents of its dynamic axes.
#include <optional>

#include "mind/elementwise.h"
#include "mind/inspect.h"
#include "mind/random.h"
#include "support/format.h"

namespace mind {
namespace {

using Extents = std::map<std::string, int64_t>;

/// An extent for each dynamic axis: the given one, or else `otherwise`.
Extents complete_extents(const TensorProgram& program, const Extents& given, int64_t otherwise) {
  Extents extents;
  for (const TensorSpec& input : program.inputs()) {
    for (const AxisSpec& axis : input.shape) {
      if (axis.is_dynamic()) extents[axis.name] = otherwise;
    }
  }
  for (const auto& [name, extent] : given) {
    if (!extents.contains(name)) {
      const std::string names = support::join(extents, ", ", [](const auto& axis) { return axis.first; });
      support::fail<Error>("there is no dynamic axis '{}'; the program has {}", name, names.empty() ? "none" : names);
    }
    if (extent < 0) support::fail<ShapeError>("the extent of axis '{}' must be at least 0, not {}", name, extent);
    extents[name] = extent;
  }
  return extents;
}

std::vector<TensorSpec> fixed_inputs(const TensorProgram& program, const Extents& extents) {
  std::vector<TensorSpec> inputs = program.inputs();
  for (TensorSpec& input : inputs) {
    for (AxisSpec& axis : input.shape) {
      if (axis.is_dynamic()) axis = extents.at(axis.name);
    }
  }
  return inputs;
}

Tensor random_input(const TensorSpec& input) {
  if (!input.has_shape) support::fail<ShapeError>("the model doesn't give the shape of its input '{}'", input.name);
  std::vector<int64_t> shape;
  for (const AxisSpec& axis : input.shape) shape.push_back(axis.extent);
  switch (input.dtype) {
    case f16:
    case bf16:
    case f32:
    case f64: return rand(shape, input.dtype);
    case f8e4m3:
    case f8e5m2: return (randint(8, shape, i32) / 8).cast(input.dtype);  // finer steps would round up to 1
    default: return randint(2, shape, i32).cast(input.dtype);
  }
}

ProgramCheck check_at(const TensorProgram& program, const Extents& extents) {
  std::vector<std::string> names;
  for (const TensorSpec& output : program.outputs()) names.push_back(output.name);
  const auto forward = [&](const std::vector<Tensor>& inputs) { return program.forward(inputs); };
  try {
    return {extents, detail::with_outputs({forward, fixed_inputs(program, extents)}, names).outputs};
  } catch (const TraceError& error) {
    return {.extents = extents, .obstacle = error.what()};
  }
}

}  // namespace

std::map<std::string, Tensor> random_inputs(const TensorProgram& program, const Extents& extents) {
  std::map<std::string, Tensor> inputs;
  for (const TensorSpec& input : fixed_inputs(program, complete_extents(program, extents, 1))) {
    inputs.emplace(input.name, random_input(input).realize());
  }
  return inputs;
}

ProgramCheck check_program(const TensorProgram& program, const Extents& extents) {
  const Extents least = complete_extents(program, extents, 1);
  if (least.size() == extents.size()) return check_at(program, extents);
  std::optional<std::string> first_fault;
  // An image of one pixel is too small for most networks.
  for (const int64_t otherwise : {1, 32, 256}) {
    try {
      return check_at(program, complete_extents(program, extents, otherwise));
    } catch (const ShapeError& error) {
      if (!first_fault) first_fault = error.what();
    }
  }
  const auto show = [](const auto& axis) { return support::text("{} = {}", axis.first, axis.second); };
  support::fail<ShapeError>("{} (with {}; if the model needs other extents, give them)", *first_fault,
                            support::join(least, ", ", show));
}

}  // namespace mind
