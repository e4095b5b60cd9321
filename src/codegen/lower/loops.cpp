// Passes that turn one kind of loop into plain ones.
#include "uop/loops.h"

#include "codegen/lower/passes.h"
#include "codegen/opt/analysis.h"
#include "uop/build.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// One loop for each bit of the lane, with the highest bit innermost.
UOp tree_as_loops(const UOp& tree) {
  if (!tree.is(Op::Tree)) return {};
  const UOp& combiner = tree[1];
  UOps bits;
  for (int64_t lanes = extent_of(tree[0]).bounds().max, id = axis_count(tree); lanes > 1; lanes /= 2) {
    bits.push_back(range({static_cast<int>(id++), Role::ordered}, index(2)));
  }
  UOps values = instantiate(tree[2], tree[0], flatten(bits, UOps(bits.size(), index(2)))).sources();
  for (const UOp& bit : bits) {
    const UOps& identities = identities_of(combiner);
    values = results_of(loop(bit, identities, combine(combiner, carried(bit, identities), values)));
  }
  return tuple(values);
}

/// `count` iterations of the loop from `first` on, as a plain loop.
UOp part_of(const UOp& whole, const UOp& first, const UOp& count, const UOps& initial) {
  const UOp counter = range({axis_of(whole).id, axis_of(whole).role}, simplify(count));
  const UOp body = instantiate(tuple({whole[2], whole[3]}), whole[0], first + counter, carried(counter, initial));
  return loop(counter, initial, body[0].sources(), body[1].sources());
}

size_t count_tests(const UOp& root) { return find_all(simplify(root), Op::Less).size(); }

/// The outer counters in an extent can cancel in the last iteration's addresses. Its loads then rise out of those
/// loops, and must not happen if one of them is empty.
UOp guarded_against_empty_loops(const UOp& whole) {
  UOp entered = boolean(true);
  for (const UOp& outer : find_all(extent_of(whole[0]), Op::Range)) entered = entered & (extent_of(outer) > 0);
  const UOp body = guard(tuple({whole[2], whole[3]}), whole[0], entered);
  return whole.with({whole[0], whole[1], body[0], body[1]});
}

UOp peel_last(const UOp& whole) {
  const UOp& extent = extent_of(whole[0]);
  const UOps& initial = whole[1].sources();
  const UOp interior = part_of(whole, index(0), extent - 1, initial);
  if (count_tests(interior) >= count_tests(whole)) return part_of(whole, index(0), extent, initial);
  const UOp last = part_of(guarded_against_empty_loops(whole), extent - 1, minimum(extent, 1), results_of(interior));
  return initial.empty() ? group({interior, last}) : last;
}

}  // namespace

UOp replace_binders(const UOp& kernel, Mode mode, const std::function<UOp(const UOp&)>& by) {
  return simplify(transform(kernel, [&](const UOp& node, UOps sources) {
    const UOp rebuilt = node.with(std::move(sources));
    const UOp replacement = is_binder(rebuilt) && axis_of(rebuilt).mode == mode ? by(rebuilt) : UOp();
    return replacement ? replacement : rebuilt;
  }));
}

AxisSet varying_axes(const UOp& binder) {
  AxisSet axes, known;
  axes.set(axis_of(binder).id);
  const auto varies = [&](const UOp& node) { return (node.axes() & axes).any(); };
  while (std::exchange(known, axes) != axes) {
    for (const UOp& node : topological_order(tuple({binder[2], binder.sources().back()}), varies)) {
      if (node.is(Op::Loop) && !node[1].sources().empty()) axes.set(axis_of(node).id);
    }
  }
  return axes;
}

UOps butterfly(const UOp& combiner, std::vector<UOps> items) {
  for (size_t stride = items.size() / 2; stride > 0; stride /= 2) {
    for (size_t i = 0; i < stride; ++i) items[i] = combine(combiner, items[i], items[i + stride]);
  }
  return items[0];
}

UOp serialize_trees(const UOp& kernel, const Target&) { return replace_binders(kernel, Mode::serial, tree_as_loops); }

UOp peel_loops(const UOp& kernel, const Target&) { return replace_binders(kernel, Mode::peeled, peel_last); }

}  // namespace mind::codegen
