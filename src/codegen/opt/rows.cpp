#include "codegen/opt/rows.h"

#include <algorithm>

#include "codegen/opt/analysis.h"
#include "codegen/opt/stage.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/math/expand.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t longest_staged_row = 1 << 20;

/// The nodes under `root` that change along an axis.
UOps moving_with(const UOp& root, const UOp& counter) {
  return topological_order(root, [&](const UOp& node) { return depends_on(node, counter); });
}

/// Whether it is a function of its position in the row alone, and costs more than a store and a load do.
bool is_worth_staging(const UOp& value, const UOp& loop) {
  if (!is_float(value.dtype()) || (value.axes() & ~loop.axes()).count() != 1) return false;
  const UOps nodes = moving_with(value, loop[0]);
  const auto is_costly = [](const UOp& node) {
    return has_expansion(node) && node.op() > Op::Round && is_float(node.dtype());
  };
  return std::ranges::any_of(nodes, is_costly) && std::ranges::none_of(nodes, is_binder);
}

/// Where in the row the other passes are: each reads memory that `loop` runs through, at an offset of its own.
UOps positions_of_passes(const UOp& kernel, const UOp& loop) {
  const UOps loads = find_all(kernel, Op::Load);
  UOps positions;
  for (const UOp& own : loads) {
    const Polynomial start = Polynomial(own[1]) - Polynomial(loop[0]);
    if (!depends_on(own[1], loop[0]) || depends_on(start.node(), loop[0])) continue;
    for (const UOp& other : loads) {
      if (other[0] != own[0] || depends_on(other, loop[0]) || (loop.axes() & ~other.axes()).any()) continue;
      const UOp position = (Polynomial(other[1]) - start).node();
      if (position.bounds().min >= 0 && std::ranges::count(positions, position) == 0) positions.push_back(position);
    }
  }
  return positions;
}

/// The kernel with `replacement` for the nodes that equal `value` where `present` holds, and matter nowhere else.
UOp replace_where(const UOp& kernel, const UOp& present, const UOp& value, const UOp& replacement) {
  const auto replace_in = [&](const UOp& root) {
    UOpMap<UOp> found;
    for (const UOp& node : find_all(root, value.op())) {
      if (simplify(substitute(node, {{present, boolean(true)}})) == value) found[node] = replacement;
    }
    return substitute(root, found);
  };
  if (equals(present, 1)) return substitute(kernel, {{value, replacement}});
  return transform(kernel, [&](const UOp& node, UOps sources) {
    if (node.is(Op::Where) && node[0] == present) sources[1] = replace_in(sources[1]);
    return node.with(std::move(sources));
  });
}

/// Null if no other pass computes the value.
UOp stage_value(const UOp& kernel, const UOp& loop, const UOp& value, const UOps& positions, int new_axis) {
  const UOp &column = loop[0], &length = extent_of(column), counter = range({new_axis}, length);
  const UOp scratch = new_scratch(kernel, value.dtype(), Space::thread, length.bounds().max, 1);
  const UOp fill = nest({counter}, {store(scratch, counter, instantiate(value, column, counter), boolean(true))});
  const UOp row = make(Op::Stage, {scratch, group({fill})});
  UOp result = kernel;
  for (const UOp& position : positions) {
    const UOp present = simplify(position < length);
    result =
        replace_where(result, present, simplify(instantiate(value, column, position)), load(row, position, present));
  }
  return result == kernel ? UOp() : substitute(result, {{value, load(row, column, boolean(true))}});
}

}  // namespace

UOp stage(const StageRow& request, const UOp& kernel, int new_axis) {
  const UOp loop = find_binder(kernel, request.axis);
  if (!loop || axis_of(loop).role != Role::parallel || !extent_of(loop[0]).bounds().within(0, longest_staged_row)) {
    return {};
  }
  const UOps positions = positions_of_passes(kernel, loop);
  UOps values = positions.empty() ? UOps() : moving_with(loop[3], loop[0]);
  std::ranges::reverse(values);  // The largest expression saves the most.
  for (const UOp& value : values) {
    if (!is_worth_staging(value, loop)) continue;
    if (const UOp result = stage_value(kernel, loop, value, positions, new_axis)) return result;
  }
  return {};
}

UOp prefetch(const PrefetchRow& request, const UOp& kernel) {
  const UOp row = find_binder(kernel, request.row), pass = find_binder(kernel, request.pass);
  const UOp host = find_binder(kernel, request.during);
  if (!row || !pass || !host || !pass.is(Op::Loop) || !host.is(Op::Loop) || !depends_on(host, row[0])) return {};
  const auto ahead = [&](const UOp& node, UOps sources) {
    if (!node.is(Op::Range)) return node.with(std::move(sources));
    return node == row[0] ? node + 1 : node == pass[0] ? host[0] : depends_on(host, node) ? node : index(0);
  };
  UOps effects = host[3].sources();
  for (const UOp& access : moving_with(tuple({pass[2], pass[3]}), pass[0])) {
    if ((!access.is(Op::Load) && !access.is(Op::Store)) || !access[0].is(Op::Buffer)) continue;
    const UOp& address = access[1];
    if (!depends_on(address, row[0]) || address.contains(Op::Load) || address.contains(Op::Carried)) continue;
    effects.push_back(make(Op::Prefetch, {access[0], transform(address, ahead)}));
  }
  return substitute(kernel, {{host, host.with({host[0], host[1], host[2], group(effects)})}});
}

}  // namespace mind::codegen
