// Results that state their own gradients, as graphs in terms of a seed that `grad` substitutes.
#include <algorithm>

#include "mind/grad.h"
#include "mind/modes.h"
#include "tensor/check.h"
#include "tensor/faults.h"
#include "tensor/gradients.h"
#include "tensor/history.h"
#include "tensor/realize.h"
#include "uop/build.h"
#include "uop/rewrite.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

UOp seed_for(const UOp& value) { return value_of(new_cell(device_of(value)), value.dtype(), value.shape()); }

/// An undefined gradient stays null.
UOps call_backward(const Backward& backward, const UOp& seed) {
  // For now it counts as a parameter, so that what is computed from it can be differentiated again.
  Cell& cell = cell_of(seed);
  cell.parameter = cell.tracked = true;
  UOps gradients;
  const Changes changes = rehearse([&] {
    for (const Tensor& gradient : backward(hold(seed))) {
      gradients.push_back(gradient.defined() ? graph_of(gradient) : UOp());
    }
  });
  cell.parameter = cell.tracked = false;
  for (const Change& change : changes) {
    if (change.state.use_count() > 1 && !is_fault_flag(*change.state)) {
      throw Error("custom_grad: `backward` only describes gradients, and cannot assign a tensor");
    }
  }
  return gradients;
}

void check_gradient(size_t position, const UOp& gradient, const UOp& input) {
  if (gradient.shape() != input.shape()) {
    fail<ShapeError>("custom_grad: gradient {} is {}, but its input is {}", position, shape_text(gradient),
                     shape_text(input));
  }
  require_same_dtype("custom_grad", gradient, input);
}

UOp awaiting(const UOp& x, UOps causes) {
  causes.insert(causes.begin(), x);
  return make(Op::Await, std::move(causes));
}

}  // namespace

Tensor custom_grad(const Tensor& value, const std::vector<Tensor>& inputs, const Backward& backward) {
  const UOp forward = graph_of(value.detach());
  require_float("custom_grad", forward);
  UOps leaves;
  for (const Tensor& input : inputs) leaves.push_back(graph_of(input));
  if (!is_grad_enabled() || std::ranges::none_of(inputs, requires_grad)) return hold(forward);

  const UOp seed = seed_for(forward);
  const UOps all = call_backward(backward, seed);
  if (all.size() != leaves.size()) {
    fail<ShapeError>("custom_grad: `backward` gives {} gradients for {} inputs", all.size(), leaves.size());
  }
  UOps reached, gradients;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!all[i]) continue;
    check_gradient(i, all[i], leaves[i]);
    reached.push_back(leaves[i]);
    gradients.push_back(all[i]);
  }
  const UOp stated = opened_since(cell_of(seed).serial, tuple(gradients));
  return result("custom_grad", make(Op::Derivative, {forward, tuple(reached), stated, seed}));
}

Tensor recompute(const std::function<Tensor()>& forward) {
  const uint64_t start = Object().serial;
  const UOp value = graph_of(forward());
  if (!cell_of(value).tracked) return result("recompute", value);

  // The second pass is on other nodes than the first, and cannot begin before the gradient has arrived.
  const UOp body = opened_since(start, value), seed = seed_for(value);
  UOps inputs;
  std::vector<uint64_t> marks;
  Totals totals;
  UOpMap<UOp> afresh;
  for (const UOp& leaf : find_all(body, Op::Value)) {
    afresh[leaf] = awaiting(leaf, {seed});
    if (!cell_of(leaf).tracked) continue;
    totals[marks.emplace_back(Object().serial)] = {};
    afresh[inputs.emplace_back(leaf)] = make(Op::Mark, {afresh[leaf]}, Serial{marks.back()});
  }
  backpropagate(substitute(body, afresh), seed, totals);

  // All its gradients are finished together, which frees the intermediates before the next segment needs room.
  UOps reached, gradients, together;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!totals[marks[i]]) continue;
    reached.push_back(inputs[i]);
    gradients.push_back(totals[marks[i]]);
  }
  for (const UOp& gradient : gradients) together.push_back(awaiting(gradient, gradients));
  return result("recompute", make(Op::Derivative, {body, tuple(reached), tuple(together), seed}));
}

}  // namespace mind
