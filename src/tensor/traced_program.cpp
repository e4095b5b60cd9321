#include "tensor/traced_program.h"

#include <sstream>

#include "mind/modes.h"
#include "support/format.h"
#include "tensor/signature.h"

namespace mind::detail {
namespace {

/// Lazy tensors of the greatest shapes, and the options that make their dynamic axes symbols.
std::pair<Flat, JitOptions> examples_of(const std::vector<TensorSpec>& inputs,
                                        const std::map<std::string, int64_t>& bounds) {
  Flat examples;
  for (const TensorSpec& input : inputs) {
    if (!input.has_shape) support::fail<TraceError>("the model doesn't give the shape of its input '{}'", input.name);
    std::vector<int64_t> shape;
    for (const AxisSpec& axis : input.shape) {
      if (axis.is_dynamic() && !bounds.contains(axis.name))
        support::fail<TraceError>("the dynamic axis '{}' of input '{}' needs a bound", axis.name, input.name);
      shape.push_back(axis.is_dynamic() ? bounds.at(axis.name) : axis.extent);
    }
    // Not zeros(): a scalar of those is a number, which kernels take by value.
    examples.tensors.push_back(zeros({1}, input.dtype).reshape({}).clone().expand(shape));
  }
  return {std::move(examples), JitOptions{.dynamic = dynamic_axes(inputs, bounds, DynamicAxis().min)}};
}

std::vector<std::string> names_of(const Recording& recording, const std::map<std::string, Tensor>& weights) {
  std::map<const TensorState*, std::string> given;
  for (const auto& [name, weight] : weights) given.try_emplace(Access::state(weight).get(), name);
  std::vector<std::string> names;
  size_t next = 0;
  for (const auto& tensor : recording.tensors) {
    std::string name = given.contains(tensor.get()) ? given.at(tensor.get()) : "";
    if (name.empty()) {
      while (weights.contains(name = support::text("constant{}", next))) ++next;
      ++next;
    }
    names.push_back(std::move(name));
  }
  return names;
}

TensorSpec spec_of(const std::string& name, const Recording::Output& output) {
  TensorSpec spec{name, output.dtype};
  for (const UOp& extent : output.shape.sources()) {
    std::ostringstream text;
    const Dim dim = Access::dim(extent);
    text << dim;
    spec.shape.push_back(dim.is_symbolic() ? AxisSpec(text.str()) : AxisSpec(dim.value()));
  }
  return spec;
}

/// For a trace that only has to tell the outputs' shapes. Under a low bound, half of an axis would pass for a constant.
Recording with_nominal_bounds(const ProgramDefinition& definition) {
  for (int64_t nominal = 1 << 16;; nominal /= 8) {
    std::map<std::string, int64_t> bounds = definition.bounds;
    for (const TensorSpec& input : definition.inputs) {
      for (const AxisSpec& axis : input.shape) {
        if (axis.is_dynamic()) bounds.try_emplace(axis.name, nominal);
      }
    }
    try {
      return trace_program(TensorProgram(definition), bounds).recording;
    } catch (const Error&) {
      if (nominal == 2 || bounds == definition.bounds) throw;
    }
  }
}

}  // namespace

TracedProgram trace_program(const TensorProgram& program, const std::map<std::string, int64_t>& bounds,
                            const uop::Target* target) {
  if (current_trace_id() != 0) throw TraceError("a program cannot be made, exported or built inside a traced function");
  std::map<std::string, int64_t> all_bounds = bounds;
  all_bounds.insert(program.bounds().begin(), program.bounds().end());
  const NoGrad no_grad;
  const Evaluation evaluation;
  const auto [examples, options] = examples_of(program.inputs(), all_bounds);
  const Signatures signatures(options);
  TracedProgram traced{.recording = {},
                       .symbols = signatures.variables(),
                       .input_shapes = signatures.shapes_of(examples),
                       .tensor_names = {}};
  traced.recording = Trace(target).record(
      examples, traced.input_shapes, {}, [&](const Flat& inputs) { return Flat{program.forward(inputs.tensors), {}}; });
  traced.tensor_names = names_of(traced.recording, program.weights());
  return traced;
}

ProgramDefinition with_outputs(ProgramDefinition definition, const std::vector<std::string>& names) {
  std::vector<Recording::Output> outputs = with_nominal_bounds(definition).outputs;
  std::erase_if(outputs, [](const Recording::Output& output) { return output.target.has_value(); });
  if (!names.empty() && names.size() != outputs.size()) {
    support::fail<Error>("the program has {} outputs, but {} are named", outputs.size(), names.size());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string numbered = outputs.size() == 1 ? "output" : support::text("output{}", i);
    definition.outputs.push_back(spec_of(names.empty() ? numbered : names[i], outputs[i]));
  }
  return definition;
}

}  // namespace mind::detail
