#include "jit/watch/provenance.h"

#include <algorithm>
#include <ranges>

#include "uop/lineage.h"
#include "uop/loops.h"
#include "uop/tensors.h"

namespace mind::exec {
namespace {

using namespace uop;
using schedule::Result;

bool only_moves_or_casts(const UOp& node) { return is_view(node.op()) || node.is(Op::Cast) || node.is(Op::Await); }

/// The parts of an operation take its label. One that several share, as gradients do, is in no module yet.
void hand_labels_down(const UOps& order, UOpMap<Label>& labels) {
  UOpMap<int> readers;
  for (const UOp& node : order) {
    for (const UOp& source : data_sources(node)) ++readers[source];
  }
  for (const UOp& node : std::views::reverse(order)) {
    const Label label = labels[node];
    for (const UOp& source : data_sources(node)) {
      const bool is_shared = label.operation == Label::gradient && readers[source] > 1;
      labels.try_emplace(source, Label{label.operation, is_shared ? "" : label.module, {}, label.is_scoped});
    }
  }
}

/// Outside a scope, a node is in the module whose weight it reads, or else in that of its latest source.
void infer_modules(const UOps& order, UOpMap<Label>& labels) {
  UOpMap<size_t> position;
  UOpSet weights;
  for (const UOp& node : order) {
    position.emplace(node, position.size());
    Label& label = labels[node];
    const bool is_weight =
        node.is(Op::Input) ? !label.module.empty() : only_moves_or_casts(node) && weights.contains(node[0]);
    if (is_weight) weights.insert(node);
    if (label.is_scoped) continue;
    UOp guide;
    for (const UOp& source : data_sources(node)) {
      const auto rank = [&](const UOp& of) { return std::pair(weights.contains(of), position[of]); };
      if (!labels[source].module.empty() && (!guide || rank(source) > rank(guide))) guide = source;
    }
    if (guide && (weights.contains(guide) || label.module.empty())) label.module = labels[guide].module;
  }
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (!name.empty() && std::ranges::find(names, name) == names.end()) names.push_back(name);
}

}  // namespace

bool uses_matrix_unit(const UOp& node) {
  return node.is(Op::Attend) || (node.is(Op::Contract) && node.as<Precision>().on_matrix_unit);
}

std::span<const UOp> value_sources(const UOp& node) {
  return node.is(Op::Await) ? data_sources(node).first(1) : data_sources(node);
}

Cone cone_of(std::span<const Result> results, const std::function<bool(const UOp&)>& is_in_memory) {
  Cone cone;
  UOpSet seen;
  std::vector<std::pair<UOp, bool>> stack;  // a node, and whether its sources are done
  for (const Result& result : std::views::reverse(results)) stack.emplace_back(result.node, false);
  while (!stack.empty()) {
    const auto [node, is_ready] = std::move(stack.back());
    stack.pop_back();
    if (is_ready) cone.nodes.push_back(node);
    if (is_ready || !seen.insert(node).second) continue;
    if (node.is(Op::Input) || is_in_memory(node)) {
      cone.reads.push_back(node);
      continue;
    }
    stack.emplace_back(node, true);
    for (const UOp& source : std::views::reverse(value_sources(node))) stack.emplace_back(source, false);
  }
  return cone;
}

void complete_labels(schedule::Request& request) {
  const UOps order = data_order(request.outputs);
  hand_labels_down(order, request.labels);
  infer_modules(order, request.labels);
}

schedule::Schedule Provenance::follow_schedule(const Target& scheduled_for, const schedule::Observer& observe) {
  target = scheduled_for;
  const Lineage lineage(data_order(request.outputs));
  UOp graph;
  schedule::Schedule schedule = schedule::schedule(request, target, [&](std::string_view pass, const UOp& now) {
    graph = now;
    if (observe) observe(pass, now);
  });
  const UOps order = data_order(graph.sources());
  for (const UOp& node : order) {
    const UOp origin = lineage.origin(node);
    if (!origin) continue;
    labels_.try_emplace(node, label_of(origin));
    if (origin.dtype() == node.dtype() && origin.shape() == node.shape()) origins_.emplace(node, origin);
  }
  hand_labels_down(order, labels_);
  for (const schedule::Kernel& scheduled : schedule.kernels) {
    Kernel& kernel = kernels.emplace_back(Kernel{scheduled});
    kernel.is_steady = kernels.size() <= schedule.steady;
    if (kernel.body.is(Op::Foreign)) kernel.name = kernel.body.as<Routine>().name;
    if (!kernel.body.is(Op::Foreign)) kernel.cost = codegen::cost_of(kernel.body);
  }
  describe_kernels();
  return schedule;
}

void Provenance::take_as_one_kernel(const std::string& name) {
  Kernel& kernel = kernels.emplace_back(Kernel{{}, name});
  for (const UOp& output : request.outputs) {
    const UOps strides = row_major_strides(output.shape());
    kernel.results.push_back({output, static_cast<int>(kernel.results.size()), strides, ""});
  }
  describe_kernels();
}

void Provenance::describe_kernels() {
  UOpMap<std::vector<int>> arrays;
  UOpSet whole;
  for (Kernel& kernel : kernels) {
    kernel.cone = cone_of(kernel.results, [&](const UOp& node) {
      return arrays.contains(node) && std::ranges::find_first_of(arrays[node], kernel.arrays) != arrays[node].end();
    });
    kernel.checked = cone_of(kernel.results, [&](const UOp& node) { return whole.contains(node); });
    kernel.on_matrix_unit = std::ranges::any_of(kernel.cone.nodes, uses_matrix_unit);
    // Views and constants come from anywhere, and would hide what the kernel is for.
    UOps telling = kernel.cone.nodes;
    std::erase_if(telling, [](const UOp& node) { return is_view(node.op()) || value_sources(node).empty(); });
    if (telling.empty() && !kernel.results.empty()) telling = {kernel.results[0].node};
    for (const UOp& node : telling) {
      add_once(kernel.modules, label_of(node).module);
      add_once(kernel.operations, label_of(node).operation);
    }
    for (const Result& result : kernel.results) {
      arrays[result.node].push_back(result.array);
      if (result.is_whole && !result.is_copy) whole.insert(result.node);
    }
  }
}

const Label& Provenance::label_of(const UOp& node) const {
  static const Label& none = *new Label;
  const auto found = labels_.find(node);
  return found == labels_.end() ? none : found->second;
}

UOp Provenance::origin_of(const UOp& node) const { return origins_.contains(node) ? origins_.at(node) : node; }

}  // namespace mind::exec
