// The scheduler skips whatever only the other side of a Cond needs. For that to hold of gradients too, each tensor that
// enters a branch passes a gate, whose adjoint is a Cond in turn.
#include "mind/cond.h"

#include <algorithm>

#include "tensor/check.h"
#include "tensor/composite.h"
#include "tensor/history.h"
#include "tensor/realize.h"
#include "uop/build.h"
#include "uop/rewrite.h"
#include "uop/tensors.h"

namespace mind::detail {
namespace {

using namespace uop;

UOp gate_adjoint(const UOp& gate, const UOp& gradient, size_t) {
  const UOp none = filled(gradient.shape(), gradient.dtype(), 0);
  const bool first_side = gate.as<Named>().attributes[0] != 0;
  return make(Op::Cond, {gate[2], first_side ? gradient : none, first_side ? none : gradient});
}

struct Branch {
  UOps results;
  std::vector<uint64_t> words;
  std::vector<Dim> dims;
  Changes changes;

  /// What the tensor is at the end of this branch.
  UOp value_of(const std::shared_ptr<TensorState>& state) const {
    const auto change = std::ranges::find(changes, state, &Change::state);
    return change != changes.end() ? change->value : graph_of(Access::tensor(state));
  }
};

Branch describe(const std::function<Flat()>& function, const UOp& predicate, bool first_side) {
  const uint64_t start = Object().serial;
  Branch branch;
  branch.changes = rehearse([&] {
    const Flat returned = function();
    branch.words = returned.words;
    branch.dims = returned.dims;
    for (const Tensor& result : returned.tensors) branch.results.push_back(graph_of(result));
  });
  const auto gated = [&](const UOp& node, UOps sources) {
    if (!node.is(Op::Value)) return node.with(std::move(sources));
    return cell_of(node).tracked ? gate_kind(node, {node, predicate}, {first_side}) : node;
  };
  branch.results = transform(opened_since(start, tuple(branch.results)), gated).sources();
  return branch;
}

void check_alike(const Branch& then, const Branch& otherwise) {
  if (then.words != otherwise.words || then.dims != otherwise.dims)
    throw ShapeError("cond: the branches return different numbers, or numbers of tensors");
  for (size_t i = 0; i < then.results.size(); ++i) {
    const UOp &one = then.results[i], &other = otherwise.results[i];
    if (one.shape() != other.shape()) {
      fail<ShapeError>("cond: result {} is {} in one branch and {} in the other", i, shape_text(one),
                       shape_text(other));
    }
    require_same_dtype("cond", one, other);
  }
}

}  // namespace

constexpr CompositeKind gate_kind{"gate", gate_adjoint};

Flat choose(const Tensor& predicate, const std::function<Flat()>& then, const std::function<Flat()>& otherwise) {
  const UOp given = graph_of(predicate);
  if (!equals(elements_of(given), 1)) {
    fail<ShapeError>("cond: the predicate must have one element, not {}; where() chooses each element",
                     shape_text(given));
  }
  if (given.dtype() != bool_) {
    fail<DTypeError>("cond: the predicate must be bool, not {}; compare it with 0", name_of(given.dtype()));
  }
  const UOp test = reshape(given, {});
  const Branch first = describe(then, test, true), second = describe(otherwise, test, false);
  check_alike(first, second);

  Flat results{{}, first.words, first.dims};
  for (size_t i = 0; i < first.results.size(); ++i) {
    results.tensors.push_back(result("cond", make(Op::Cond, {test, first.results[i], second.results[i]})));
  }
  Changes merged = first.changes;
  for (const Change& change : second.changes) {
    if (std::ranges::count(merged, change.state, &Change::state) == 0) merged.push_back(change);
  }
  for (auto& [state, value] : merged) value = make(Op::Cond, {test, first.value_of(state), second.value_of(state)});
  all_or_nothing([&] {
    for (const auto& [state, value] : merged) {
      define("cond", value);  // checks the devices
      rebind(Access::tensor(state), value);
    }
  });
  return results;
}

}  // namespace mind::detail
