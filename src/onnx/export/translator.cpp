#include "onnx/export/translator.h"

#include <algorithm>

#include "mind/error.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/guards.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::onnx::exporting {
namespace {

using namespace uop;

/// Conds share an If where they have one predicate and one guard, and follow equally many others. Those are counted
/// for each level of nesting down to their own, which keeps the Ifs from depending on each other in a circle.
UOpMap<UOps> choices_in(const UOps& order, const UOps& outputs) {
  const Guards guards(order, outputs);
  UOpMap<std::vector<int>> depths;
  std::vector<UOps> groups;
  for (const UOp& node : order) {
    std::vector<int> depth;
    for (const UOp& source : data_sources(node)) {
      const std::vector<int>& earlier = depths.at(source);
      depth.resize(std::max(depth.size(), earlier.size()));
      std::ranges::transform(earlier, depth, depth.begin(), std::ranges::max);
    }
    if (node.is(Op::Cond)) {
      depth.resize(guards.of(node).size() + 1);
      ++depth.back();
      const auto group = std::ranges::find_if(groups, [&](const UOps& conds) {
        return conds[0][0] == node[0] && depths.at(conds[0]) == depth && guards.of(conds[0]) == guards.of(node);
      });
      (group != groups.end() ? *group : groups.emplace_back()).push_back(node);
    }
    depths[node] = std::move(depth);
  }
  UOpMap<UOps> choices;
  for (const UOps& group : groups) {
    for (const UOp& cond : group) choices[cond] = group;
  }
  return choices;
}

/// MatMul broadcasts the batch, but in ONNX Runtime not to an extent of 0.
Value matrices_of(Translator& translator, const UOp& x) {
  if (may_be_empty(x)) return translator.whole(x);
  const Value compact = translator.of(x);
  return translator.expand(compact, common_shape(compact.shape, {x.shape().end() - 2, x.shape().end()}));
}

}  // namespace

Translator::Translator(const UOps& outputs) {
  const UOps order = data_order(outputs);
  for (const UOp& output : outputs) ++readers_[output];
  for (const UOp& node : order) {
    for (const UOp& source : data_sources(node)) ++readers_[source];
  }
  choices_ = choices_in(order, outputs);
}

UOp Translator::node_for(const Value& value) {
  UOp leaf = make(Op::Input, value.dtype, {tuple(value.shape)}, Slot{--leaves_});
  define(leaf, value);
  return leaf;
}

UOps Translator::operands_of(const UOp& node) const {
  if (node.is(Op::Composite)) return {node.sources().begin() + 1, node.sources().end()};
  UOps operands;
  for (const UOp& part : choices_.contains(node) ? choices_.at(node) : UOps{node.is(Op::Get) ? node[0] : node}) {
    std::ranges::copy(data_sources(part), std::back_inserter(operands));
  }
  return operands;
}

/// Operands come first, so that the calls from `translate` nest no deeper than one operation's own formula.
Value Translator::of(const UOp& root) {
  for (std::vector<std::pair<UOp, bool>> stack{{root, false}}; !stack.empty();) {
    const auto [node, is_ready] = stack.back();
    stack.pop_back();
    if (values_.contains(node)) continue;
    if (is_ready) {
      define(node, translate(node));
      continue;
    }
    stack.emplace_back(node, true);
    const UOps operands = operands_of(node);
    for (size_t i = operands.size(); i-- > 0;) stack.emplace_back(operands[i], false);
  }
  return values_.at(root);
}

Value Translator::translate(const UOp& node) {
  if (std::ranges::count(node.shape(), index(0)) > 0) return of(uop::constant(node.dtype(), 0));
  if (is_elementwise(node.op())) {
    const UOp simpler = node.contains(Op::Tuple) || node.contains(Op::Iota) ? node : simplify(node);
    return simpler != node ? of(simpler) : translate_elementwise(*this, node);
  }
  if (is_view(node.op())) return translate_movement(*this, node);
  switch (node.op()) {
    case Op::Const: return constant(onnx_type(node.dtype()), {node.as<Literal>().bits}, {});
    case Op::Iota: return apply("Range", {of(index(0)), of(node[0]), of(index(1))}, node.shape());
    case Op::Concat:
    case Op::Gather:
    case Op::Scatter: return translate_movement(*this, node);
    case Op::Contract: {
      const Value a = matrices_of(*this, node[0]), b = matrices_of(*this, node[1]);
      return product(*this, cast(a, node.dtype()), cast(b, node.dtype()));
    }
    case Op::Get:
      if (node[0].is(Op::Foreign)) {
        support::fail<TraceError>("save_onnx: ONNX cannot express the kernel '{}'", node[0].as<Routine>().name);
      }
      for (size_t slot = 0; const Value& result : translate_fold(*this, node[0])) define(get(node[0], slot++), result);
      return values_.at(node);
    case Op::Cond: return choose(node);
    case Op::Composite:
      if (Value value = translate_composite(*this, node)) return value;
      return of(node[0]);
    case Op::Either:
    case Op::Await: return of(node[0]);
    default: support::fail<Error>("internal error: {} has no translation to ONNX", name_of(node.op()));
  }
}

Value Translator::choose(const UOp& node) {
  const UOps conds = choices_.contains(node) ? choices_.at(node) : UOps{node};
  std::vector<Body> branches{{"then_branch", {}, {}}, {"else_branch", {}, {}}};
  for (const UOp& cond : conds) {
    branches[0].outputs.push_back(whole(cond[1]));
    branches[1].outputs.push_back(whole(cond[2]));
  }
  const int choice = add({Node::operation, "If", {of(node[0])}, {}, branches}, bool_, {}).node;
  for (int slot = 0; const UOp& cond : conds) define(cond, {choice, slot++, cond.dtype(), cond.shape()});
  return values_.at(node);
}

Value Translator::list_of(const UOps& extents) {
  Values parts;
  Integers run;
  for (const UOp& given : extents) {
    const UOp extent = simplify(given);
    if (extent.is(Op::Const)) {
      run.push_back(extent.bounds().min);
      continue;
    }
    if (!run.empty()) parts.push_back(list(std::exchange(run, {})));
    parts.push_back(reshape(of(extent), {index(1)}));
  }
  if (!run.empty() || parts.empty()) parts.push_back(list(run));
  return parts.size() == 1 ? parts[0] : apply("Concat", parts, {index(std::ssize(extents))}, {{"axis", int64_t{0}}});
}

}  // namespace mind::onnx::exporting
