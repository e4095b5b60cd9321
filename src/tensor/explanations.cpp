#include "tensor/explanations.h"

#include "mind/model.h"
#include "tensor/realize.h"

namespace mind::detail {
namespace {

/// With the current settings, but for those that watch.
std::shared_ptr<exec::Context> explaining_context() {
  require_outside_jit("explain");
  RuntimeConfig config = current_context().config();
  config.profile = config.trace = config.trace_values = false;
  config.check_kernels = config.check_nan = false;
  config.debug = 0;
  return std::make_shared<exec::Context>(std::move(config), true);
}

std::vector<exec::Explanation> taken_from(exec::Context& context) {
  std::vector<exec::Explanation> explanations = context.records().take_explanations();
  std::erase_if(explanations, [](const exec::Explanation& explanation) { return explanation.kernels.empty(); });
  if (!explanations.empty()) return explanations;
  if (context.config().cpu_backend == "interp")
    throw Error("explain: the interpreter has no kernels; choose another cpu_backend");
  throw Error("explain: nothing is left to compute; call it before the tensors are read or realized, and outside jit");
}

}  // namespace

std::vector<exec::Explanation> explanations_of(const std::vector<Tensor>& tensors) {
  const std::shared_ptr<exec::Context> context = explaining_context();
  UOps twins;
  for (const Tensor& tensor : tensors) twins.push_back(graph_of(tensor.detach()));
  compute_alone(twins, context);
  return taken_from(*context);
}

std::vector<exec::Explanation> explanations_of(const TensorProgram& program,
                                               const std::map<std::string, Tensor>& inputs) {
  const std::shared_ptr<exec::Context> context = explaining_context();
  std::vector<Tensor> given;
  for (const auto& [name, tensor] : inputs) given.push_back(tensor);
  for (const auto& [name, tensor] : program.weights()) given.push_back(tensor);
  realize(given);
  const Runtime::Scope scope = Access::enter(context);
  program.for_current_runtime().run(inputs);
  return taken_from(*context);
}

}  // namespace mind::detail
