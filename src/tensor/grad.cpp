#include <algorithm>
#include <map>

#include "mind/grad.h"
#include "tensor/adjoints.h"
#include "tensor/check.h"
#include "tensor/gradient_sum.h"
#include "tensor/gradients.h"
#include "tensor/history.h"
#include "tensor/thread_state.h"
#include "tensor/trace.h"
#include "uop/build.h"
#include "uop/rewrite.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

void accumulate(UOp& total, const UOp& term) { total = total ? total + term : term; }

/// Which tensor the node is, or 0.
uint64_t identity_of(const UOp& node) {
  if (node.is(Op::Mark)) return node.as<Serial>().number;
  return node.is(Op::Value) && (cell_of(node).parameter || cell_of(node).original) ? cell_of(node).tensor : 0;
}

/// A copy from another device, as a leaf of one graph, and the original's graph.
struct Transfer {
  UOp leaf, original;
};

/// All that lie between `root` and something `wanted`, which gains them. Each comes before those that it derives from.
std::vector<Transfer> transfers_behind(const UOp& root, Totals& wanted) {
  std::map<uint64_t, Transfer> by_age;
  for (UOps graphs{root}; !graphs.empty();) {
    for (const UOp& node : topological_order(tuple(std::exchange(graphs, {})))) {
      if (!node.is(Op::Value) || !cell_of(node).original || by_age.contains(identity_of(node))) continue;
      const auto lock = lock_cells();
      by_age[identity_of(node)] = {node, graphs.emplace_back(recall(cell_of(node).original))};
    }
  }
  std::vector<Transfer> transfers;
  for (const auto& [identity, transfer] : by_age) {
    const auto is_wanted = [&](const UOp& node) { return wanted.contains(identity_of(node)); };
    if (std::ranges::none_of(topological_order(transfer.original), is_wanted)) continue;
    wanted[identity] = {};
    transfers.push_back(transfer);
  }
  std::ranges::reverse(transfers);
  return transfers;
}

/// A lazy tensor on the device of `like`. Not through `define`, which would walk the whole graph again for each.
Tensor hold_gradient(const UOp& gradient, const UOp& like, uint64_t trace) {
  auto cell = new_cell(device_of(like));
  cell->tracked = is_grad_enabled();
  cell->trace = trace;
  cell->definition = gradient;
  cell->operation = Label::gradient;
  auto lock = lock_cells();
  if (const auto& naming = cell_of(like).naming) cell->naming = std::make_shared<Naming>(Naming{"", naming->module});
  lock.unlock();
  return hold(value_of(cell, like.dtype(), like.shape()));
}

/// Computes the gradient of the copy, and gives it as a graph on the original's device.
UOp carried_back(const UOp& gradient, const UOp& leaf, uint64_t trace) {
  const UOps values = find_all(cell_of(leaf).original, Op::Value);
  const Tensor moved = hold_gradient(gradient, leaf, trace).to(Access::device(device_of(values[0])));
  return graph_of(moved);
}

void require_one_element(const char* operation, const UOp& loss) {
  if (equals(elements_of(loss), 1)) return;
  fail<ShapeError>("{}: the loss must have one element, not {}; reduce it with sum() or mean()", operation,
                   shape_text(loss));
}

}  // namespace

void detail::backpropagate(const UOp& root, const UOp& seed, Totals& wanted) {
  UOps order = topological_order(root);
  UOpSet leads_there;
  std::erase_if(order, [&](const UOp& node) {
    const auto leads = [&](const UOp& source) { return leads_there.contains(source); };
    if (!wanted.contains(identity_of(node)) && std::ranges::none_of(differentiable_sources(node), leads)) return true;
    leads_there.insert(node);
    return false;
  });

  UOpMap<UOps> flowing{{root, {seed}}};
  std::ranges::reverse(order);
  for (const UOp& node : order) {
    const UOp gradient = sum_of_gradients(flowing[node]);
    if (!gradient) continue;
    if (const auto total = wanted.find(identity_of(node)); total != wanted.end()) accumulate(total->second, gradient);
    const std::span<const UOp> sources = differentiable_sources(node);
    const UOp stated = node.is(Op::Derivative) ? substitute(node[2], {{node[3], gradient}}) : UOp();
    for (size_t i = 0; i < sources.size(); ++i) {
      if (!leads_there.contains(sources[i])) continue;
      flowing[sources[i]].push_back(stated ? stated[i] : adjoint(node, gradient, i));
    }
  }
}

std::vector<Tensor> detail::gradients(const char* operation, const Tensor& loss, const std::vector<Tensor>& wrt) {
  const UOp value = graph_of(loss);
  require_one_element(operation, value);
  require_float(operation, value);
  if (!cell_of(value).tracked) {
    fail<Error>(
        "{}: the loss depends on no parameter; param() makes one, and assign, detach, NoGrad and jit cut "
        "history",
        operation);
  }
  Totals totals;
  UOps targets;
  for (const Tensor& tensor : wrt) {
    const Cell& cell = cell_of(targets.emplace_back(graph_of(tensor)));
    if (cell.tracked) totals[cell.tensor] = {};
  }
  auto lock = lock_cells();
  const UOp graph = recall(value);
  lock.unlock();
  if (const Trace* trace = thread_state().trace) trace->check_captured_history(graph, targets);
  const std::vector<Transfer> transfers = transfers_behind(graph, totals);
  backpropagate(graph, filled(graph.shape(), graph.dtype(), 1), totals);
  for (const auto& [leaf, original] : transfers) {
    const UOp gradient = totals[identity_of(leaf)];
    if (gradient) backpropagate(original, carried_back(gradient, leaf, cell_of(value).trace), totals);
  }

  std::vector<Tensor> results;
  for (const UOp& target : targets) {
    const UOp& gradient = totals[cell_of(target).tensor];
    results.push_back(gradient ? hold_gradient(gradient, target, cell_of(value).trace) : Tensor());
  }
  return results;
}

Tensor param(const Tensor& value) {
  require_float("param", graph_of(value));
  Tensor parameter = value.clone();
  Cell& cell = cell_of(graph_of(parameter));
  cell.parameter = cell.tracked = true;
  cell.follows_parameter = false;
  if (current_trace_id() == 0) thread_state().new_parameters.push_back(Access::state(parameter));
  return parameter;
}

bool is_param(const Tensor& x) { return cell_of(graph_of(x)).parameter; }
bool requires_grad(const Tensor& x) { return cell_of(graph_of(x)).tracked; }

void set_requires_grad(const Tensor& parameter, bool wanted) {
  if (current_trace_id() != 0) throw TraceError("set_requires_grad: a replay would not repeat it; call it outside jit");
  if (!is_param(parameter)) throw Error("set_requires_grad: the tensor is no parameter; make it with param()");
  const UOp value = graph_of(parameter);
  const auto lock = lock_cells();
  cell_of(value).tracked = wanted;
}

std::vector<Tensor> grad(const Tensor& loss, const std::vector<Tensor>& wrt) {
  require_one_element("grad", graph_of(loss));
  for (size_t i = 0; i < wrt.size(); ++i) {
    if (requires_grad(wrt[i])) continue;
    fail<Error>("grad: tensor {} {}", i,
                is_param(wrt[i]) ? "is frozen; thaw it with set_requires_grad()"
                                 : "is no parameter and depends on none; make it with param()");
  }
  std::vector<Tensor> results = gradients("grad", loss, wrt);
  for (size_t i = 0; i < results.size(); ++i) {
    const UOp target = graph_of(wrt[i]);
    if (!results[i].defined()) {
      results[i] = result("grad", filled(target.shape(), target.dtype(), 0), &device_of(target));
    }
  }
  return results;
}

std::vector<Tensor> grad(const Tensor& loss, std::initializer_list<Tensor> wrt) { return grad(loss, std::vector(wrt)); }
Tensor grad(const Tensor& loss, const Tensor& wrt) { return grad(loss, {wrt})[0]; }

}  // namespace mind
