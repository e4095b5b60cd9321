#include "uop/verify.h"

#include <algorithm>
#include <bit>

#include "mind/error.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/math/expand.h"
#include "uop/print.h"
#include "uop/rewrite.h"

namespace mind::uop {
namespace {

/// The broken rule, or null.
using Fault = const char*;

bool same_types(const UOp& left, const UOp& right) {
  return std::ranges::equal(left.sources(), right.sources(), {}, &UOp::type, &UOp::type);
}

Fault check_elementwise(const UOp& node) {
  const UOps& sources = node.sources();
  const DType dtype = sources.back().dtype();
  if (node.is(Op::Where) && sources[0].dtype() != bool_) return "the condition is not a bool";
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i].dtype() != dtype && (i > 0 || !node.is(Op::Where))) return "operands differ in type";
    if (sources[i]->shape && sources[i]->shape != node->shape) return "operands differ in shape";
    if (sources[i].lanes() != 1 && sources[i].lanes() != node.lanes()) return "operands differ in width";
  }
  if (dtype == void_type) return "an operand is not a number";
  if (node.is(Op::Bitcast) && size_of(dtype) != size_of(node.dtype())) return "a bitcast changes the size";
  if (node.is(Op::Sqrt) && !is_float(dtype)) return "needs floats";
  if (node.op() >= Op::And && node.op() <= Op::Xor && is_float(dtype)) return "needs integers or bools";
  return nullptr;
}

Fault check_tensor(const UOp& node) {
  switch (node.op()) {
    case Op::Reshape:
      return product_of(node.shape()) == product_of(node[0].shape()) ? nullptr : "changes the number of elements";
    case Op::Expand: {
      const auto repeats = [](const UOp& from, const UOp& to) { return from == to || equals(from, 1); };
      return std::ranges::equal(node[0].shape(), node.shape(), repeats) ? nullptr : "stretches an axis that is not 1";
    }
    case Op::Pad: return node[1].dtype() == node.dtype() && node[1].rank() == 0 ? nullptr : "the fill doesn't fit";
    case Op::Gather:
    case Op::Scatter: return node[1].dtype() == i64 && node[1].rank() == node[0].rank() ? nullptr : "bad indices";
    case Op::Cond: {
      const bool alike = node[1].type() == node[2].type() && node[1].shape() == node[2].shape();
      return alike && node[0].dtype() == bool_ && node[0].rank() == 0 ? nullptr : "sides differ, or a bad predicate";
    }
    case Op::Reduce:
    case Op::Scan: {
      const UOps values(node.sources().begin() + 1, node.sources().end());
      return same_types(node[0][0], tuple(values)) && same_types(node[0][0], node[0][1]) ? nullptr : "bad combiner";
    }
    case Op::Contract: {
      const UOps &a = node[0].shape(), &b = node[1].shape();
      const bool fit = a.size() == b.size() && a.size() >= 2 && a.back() == b[b.size() - 2] &&
                       std::equal(a.begin(), a.end() - 2, b.begin()) && node[0].dtype() == node[1].dtype();
      return fit ? nullptr : "operands don't fit";
    }
    default: return is_kernel_op(node.op()) ? "belongs in a kernel" : nullptr;
  }
}

Fault check_kernel(const UOp& node) {
  switch (node.op()) {
    case Op::Store:
      if (node[2].dtype() != node[0].dtype()) return "stores another type";
      if (storage_of(node[0]).is(Op::Buffer) && !storage_of(node[0]).as<Binding>().written) return "stores to an input";
      [[fallthrough]];
    case Op::Load:
      if (!is_memory(storage_of(node[0]).op())) return "accesses something that is not memory";
      if (node[1].lanes() != 1 && node[1].lanes() != (node.is(Op::Load) ? node : node[2]).lanes()) {
        return "mixes widths";
      }
      if (node[1].dtype() != index_type) return "bad address";
      if (node.is(Op::Store) && node[3].type() == u32 && node[2].type() == u32) return nullptr;
      return node.sources().back().dtype() == bool_ ? nullptr : "bad mask";
    case Op::Loop:
      if (!node[0].is(Op::Range) || !same_types(node[1], node[2])) return "carried values change type";
      if (depends_on(node[1], node[0])) return "starts from its own counter";
      return axis_of(node).role != Role::parallel || node[1].sources().empty() ? nullptr : "a parallel loop carries";
    case Op::Tree: {
      const auto extent = integer_of(extent_of(node[0]));
      return extent && std::has_single_bit(static_cast<uint64_t>(*extent)) ? nullptr : "not over a power of two";
    }
    case Op::If: return node[0].type() == bool_ && node[1].type() == node[2].type() ? nullptr : "sides differ";
    default: return is_tensor_op(node.op()) ? "belongs in a tensor graph" : nullptr;
  }
}

Fault check_lowered(const UOp& node) {
  const bool describes = node.is(Op::Tree) || node.is(Op::Stage) || node.is(Op::Accumulate) || node.is(Op::Attention);
  if (has_expansion(node) || describes) return "was not lowered";
  if (node.is(Op::Range) && node.as<Axis>().mode != Mode::serial) return "is not a plain loop";
  const auto narrow = [&](const UOp& source) { return source.lanes() != node.lanes(); };
  return is_elementwise(node.op()) && std::ranges::any_of(node.sources(), narrow) ? "mixes widths" : nullptr;
}

/// A Range or a Carried that no loop declares, or null. Sharing an id with one that is declared is not enough.
UOp find_undeclared(const std::vector<const UOp*>& nodes) {
  UOpSet declared;
  for (const UOp* each : nodes) {
    const UOp& node = *each;
    if (is_binder(node)) declared.insert(node[0]);
    if (node.is(Op::Each)) declared.insert(node[0].sources().begin(), node[0].sources().end());
    if (node.is(Op::Loop)) {
      std::ranges::copy(carried(node[0], node[1].sources()), std::inserter(declared, declared.end()));
    }
  }
  const auto found = std::ranges::find_if(nodes, [&](const UOp* node) {
    return (node->is(Op::Range) || node->is(Op::Carried)) && !declared.contains(*node);
  });
  return found == nodes.end() ? UOp() : **found;
}

}  // namespace

void verify(const UOp& root, Level level, std::string_view pass) {
  const auto report = [&](const UOp& node, Fault fault) {
    const std::string listing = to_string(node);
    support::fail<Error>("internal error after {}: {}: {}\n{}", pass, name_of(node.op()), fault,
                         listing.substr(listing.size() - std::min<size_t>(listing.size(), 2000)));
  };
  const std::vector<const UOp*> nodes = borrowed_order(root);
  for (const UOp* each : nodes) {
    const UOp& node = *each;
    Fault fault = is_elementwise(node.op()) ? check_elementwise(node)
                  : level == Level::tensor  ? check_tensor(node)
                                            : check_kernel(node);
    if (fault == nullptr && level == Level::lowered) fault = check_lowered(node);
    if (fault != nullptr) report(node, fault);
  }
  if (root.axes().any()) report(root, "an axis is not bound");
  if (const UOp stray = find_undeclared(nodes)) report(stray, "belongs to no loop");
}

}  // namespace mind::uop
