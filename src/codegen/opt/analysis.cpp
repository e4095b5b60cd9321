#include "codegen/opt/analysis.h"

#include <algorithm>

#include "uop/build.h"
#include "uop/chain.h"
#include "uop/loops.h"
#include "uop/math/expand.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr double cost_of_a_gather = 1.5;
constexpr double work_of_an_expansion = 15;

/// The address with `range` at `step`, the other loops at their start, and each symbol at its greatest.
UOp sample(const UOp& address, const UOp& range, int64_t step) {
  const auto visit = [&](const UOp& node, UOps sources) {
    if (node.is(Op::Range)) return index(id_of(node) == id_of(range) ? step : 0);
    return node.is(Op::Symbol) ? index(node.bounds().max) : node.with(std::move(sources));
  };
  // What an index was loaded from is of no concern: it either cancels or it doesn't.
  return transform(address, visit, [](const UOp& node) { return node.dtype() == index_type; });
}

}  // namespace

Axes concatenated(std::initializer_list<Axes> lists) {
  Axes all;
  for (const Axes& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

UOps binders_of(const UOp& kernel) {
  UOps binders;
  const auto holds_one = [](const UOp& node) { return node.contains(Op::Loop) || node.contains(Op::Tree); };
  for (const UOp* node : borrowed_order(kernel, holds_one)) {
    if (is_binder(*node)) binders.push_back(*node);
  }
  std::ranges::reverse(binders);
  return binders;
}

UOp find_binder(const UOp& kernel, int axis) {
  for (const UOp& binder : binders_of(kernel)) {
    if (axis_of(binder).id == axis) return binder;
  }
  return {};
}

int axis_count(const UOp& kernel) {
  int count = 0;
  for (const UOp& range : find_all(kernel, Op::Range)) count = std::max(count, id_of(range) + 1);
  return count;
}

UOp find_product(const UOp& kernel) {
  for (const UOp& loop : find_all(kernel, Op::Loop)) {
    const UOps& next = loop[2].sources();  // none once the sums are staged
    if (axis_of(loop).role == Role::product && !next.empty() && next[0].is(Op::Fma)) return next[0];
  }
  return {};
}

ContractionAxes contraction_axes(const UOp& kernel) {
  const UOp product = find_product(kernel);
  ContractionAxes axes{.batch = {}, .own = {}, .chunk = -1, .depth = -1};
  for (const UOp& loop : binders_of(kernel)) {
    const auto [id, role, mode] = axis_of(loop);
    const bool left = product[0].axes()[id], right = product[1].axes()[id];
    if (role != Role::parallel) {
      (role == Role::product ? axes.depth : axes.chunk) = id;
    } else {
      (left == right ? axes.batch : axes.own.at(left ? 0 : 1)).push_back(id);
    }
  }
  return axes;
}

RowsAndColumns rows_and_columns(const UOp& kernel) {
  const UOps binders = binders_of(kernel);
  AxisSet reduced_over;
  for (const UOp& binder : binders) {
    if (axis_of(binder).role != Role::parallel) reduced_over |= binder.axes();
  }
  // A reduction of something broadcast may ignore a row's axis, which is outside it all the same.
  Axes parallel;
  size_t rows = 0;
  for (const UOp& binder : binders) {
    if (axis_of(binder).role != Role::parallel) continue;
    parallel.push_back(axis_of(binder).id);
    const UOps& effects = binder[3].sources();
    const bool stores_beside_a_loop = effects.size() > 1 && std::ranges::any_of(effects, is_binder);
    if (reduced_over[parallel.back()] || stores_beside_a_loop) rows = parallel.size();
  }
  const auto boundary = parallel.begin() + static_cast<ptrdiff_t>(rows);
  return {{parallel.begin(), boundary}, {boundary, parallel.end()}};
}

UOps innermost_trees(const UOp& kernel) {
  UOps trees = find_all(kernel, Op::Tree);
  std::erase_if(trees, [](const UOp& tree) {
    const UOps inside = topological_order(tree[2], [&](const UOp& node) { return depends_on(node, tree[0]); });
    return std::ranges::count(inside, Op::Tree, &UOp::op) > 0;
  });
  return trees;
}

double access_cost(const UOp& root, Op op, const UOp& range, int width) {
  if (!range) return 0;
  const int64_t last = std::min<int64_t>(width, extent_of(range).bounds().max) - 1;
  double cost = 0;
  for (const UOp& access : find_all(root, op)) {
    if (!depends_on(access[1], range)) continue;
    const auto span = integer_of(simplify(sample(access[1], range, last) - sample(access[1], range, 0)));
    cost += span == last ? 1.0 / static_cast<double>(last + 1) : cost_of_a_gather;
  }
  return cost;
}

int64_t stride_of(const UOp& load, const UOp& range) {
  if (!range || (!load.is(Op::Load) && !load.is(Op::Store))) return 0;
  return simplify(sample(load[1], range, 1) - sample(load[1], range, 0)).bounds().max;
}

UOps find_divisions(const UOp& root) {
  UOps nodes = topological_order(root);
  std::erase_if(nodes, [](const UOp& node) {
    return node.dtype() != index_type || (!node.is(Op::FloorDiv) && !node.is(Op::Mod));
  });
  return nodes;
}

Axes merge_contiguous(Transformer& transformer, const Axes& axes, bool masks_may_divide) {
  const auto divisions = [&](const Transformer& state) {
    UOps addresses;
    for (const UOp& node : topological_order(state.kernel())) {
      if (node.is(Op::Load) || node.is(Op::Store)) addresses.push_back(node[1]);
    }
    return find_divisions(masks_may_divide ? tuple(addresses) : state.kernel());
  };
  Axes left;
  for (const int axis : axes) {
    Transformer merged = transformer;
    if (!left.empty() && merged.attempt(Merge{left.back(), axis})) {
      const UOps after = divisions(merged);
      const auto is_new = [&](const UOp& division) { return division.axes()[left.back()]; };
      if (std::ranges::none_of(after, is_new) || after.size() < divisions(transformer).size()) {
        transformer = std::move(merged);
        continue;
      }
    }
    left.push_back(axis);
  }
  return left;
}

double count_operations(const UOp& kernel, const std::function<bool(const UOp&)>& counts) {
  double total = 0;
  if (const std::optional<Chain> chain = Chain::of(kernel)) {
    for (const UOp& member : chain->members) total += count_operations(member, counts);
    return total * static_cast<double>(product_of(chain->extents).bounds().max);
  }
  const UOps ranges = find_all(kernel, Op::Range);
  for (const UOp& node : topological_order(kernel)) {
    if (!counts(node)) continue;
    double repeats = node.is(Op::Fma) || node.is(Op::Accumulate)    ? 2
                     : has_expansion(node) && node.op() > Op::Round ? work_of_an_expansion
                                                                    : 1;
    for (const UOp& range : ranges) {
      if (depends_on(node, range)) repeats *= static_cast<double>(extent_of(range).bounds().max);
    }
    total += repeats;
  }
  return total;
}

double count_work(const UOp& kernel) {
  return count_operations(kernel, [](const UOp& node) {
    return node.is(Op::Load) || node.is(Op::Store) || (is_elementwise(node.op()) && node[0].dtype() != index_type);
  });
}

}  // namespace mind::codegen
