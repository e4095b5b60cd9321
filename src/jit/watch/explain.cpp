#include "jit/watch/explain.h"

#include <algorithm>

#include "jit/tuner.h"
#include "support/float_scope.h"
#include "support/format.h"
#include "uop/print.h"

namespace mind::exec {
namespace {

using namespace uop;

constexpr int fewest_runs = 2, most_runs = 10;
constexpr double seconds_for_runs = 1;

/// Passes that change nothing are left out.
Explanation::Code code_with_passes(const UOp& kernel, device::Device& device, Context& context) {
  if (kernel.is(Op::Foreign)) return {kernel.as<Routine>().source};
  const support::StrictFloatScope strict;
  const device::Backend& backend = *context.backend(device);
  const Target target = context.target(backend);
  const codegen::Transformer optimized =
      codegen::optimize_with(kernel, target, tuned_answers(kernel, device, backend, context));
  Explanation::Code code;
  UOp last;
  const auto note = [&](std::string_view pass, const UOp& after) {
    if (std::exchange(last, after) != after) code.passes.push_back({std::string(pass), to_string(after)});
  };
  code.source = generate(kernel, optimized, target, note).text;
  return code;
}

/// `writers` has the last kernel to have stored each node.
std::vector<Explanation::Node> nodes_of(const Provenance::Kernel& kernel, const Provenance& provenance,
                                        const UOpMap<int>& writers) {
  std::vector<Explanation::Node> nodes;
  UOpMap<int> position;
  const auto add = [&](const UOp& node) -> Explanation::Node& {
    const Label& label = provenance.label_of(node);
    const std::string dtype(node.dtype() == void_type ? "" : name_of(node.dtype()));
    position[node] = static_cast<int>(nodes.size());
    return nodes.emplace_back(Explanation::Node{std::string(name_of(node.op())), dtype + shape_string(node.shape()),
                                                label.name.empty() ? label.operation : label.name});
  };
  for (const UOp& read : kernel.cone.reads) {
    Explanation::Node& node = add(read);
    node.is_read = true;
    node.writer = writers.contains(read) ? writers.at(read) : -1;
  }
  for (const UOp& computed : kernel.cone.nodes) {
    Explanation::Node& node = add(computed);
    if (computed.is(Op::Const)) node.label = to_string(computed);
    for (const UOp& source : value_sources(computed)) node.sources.push_back(position.at(source));
  }
  for (const schedule::Result& result : kernel.results) nodes[position.at(result.node)].reason = result.reason;
  return nodes;
}

}  // namespace

void explain_plan(const Provenance& provenance, device::Device& device, Context& context, const Arguments& arguments,
                  const std::function<void(Watch&)>& run) {
  Explanation explanation{device.name(), context.backend_name(device)};
  UOpMap<int> code_of_body, writers;
  for (const Provenance::Kernel& kernel : provenance.kernels) {
    const auto [code, fresh] = code_of_body.try_emplace(kernel.body, explanation.codes.size());
    if (fresh) explanation.codes.push_back(code_with_passes(kernel.body, device, context));
    const auto position = static_cast<int>(explanation.kernels.size());
    explanation.kernels.push_back({{kernel.name, device.name(), kernel.modules, kernel.operations},
                                   nodes_of(kernel, provenance, writers),
                                   code->second,
                                   kernel.is_steady});
    for (const schedule::Result& result : kernel.results) writers[result.node] = position;
  }
  const device::Peak peak = device.peak(context.config().max_threads);
  const double end = context.records().now() + seconds_for_runs;
  for (int runs = 0; runs < fewest_runs || (runs < most_runs && context.records().now() < end); ++runs) {
    Watch watch(provenance, device, context, arguments);
    run(watch);
    for (size_t i = 0; i < watch.timings.size(); ++i) {
      ProfileReport::Kernel& best = explanation.kernels[i].timing;
      if (watch.timings[i].launches == 0 || (best.launches > 0 && best.seconds <= watch.timings[i].seconds)) continue;
      compare_with_peak(best = watch.timings[i], peak, provenance.kernels[i].on_matrix_unit);
    }
  }
  context.records().add_explanation(std::move(explanation));
}

}  // namespace mind::exec
