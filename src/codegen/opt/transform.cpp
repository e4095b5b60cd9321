#include "codegen/opt/transform.h"

#include <algorithm>
#include <bit>

#include "codegen/opt/analysis.h"
#include "codegen/opt/rows.h"
#include "codegen/opt/stage.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t most_copies = 64;

UOp body_of(const UOp& loop) { return tuple({loop[2], loop[3]}); }

/// The one parallel loop that is all of this loop's body, or null.
UOp only_child(const UOp& loop) {
  const UOps& effects = loop[3].sources();
  const bool nested = effects.size() == 1 && effects[0].is(Op::Loop) && axis_of(effects[0]).role == Role::parallel;
  return nested ? effects[0] : UOp();
}

bool is_plain_parallel(const UOp& binder) {
  return axis_of(binder).role == Role::parallel && axis_of(binder).mode == Mode::serial;
}

/// Whether running an iteration twice does no harm.
bool is_repeatable(const UOp& loop) {
  return std::ranges::none_of(topological_order(loop), [](const UOp& node) {
    return node.is(Op::After) || (node.is(Op::Buffer) && node.as<Binding>().aliased);
  });
}

/// The loop's body, made to do nothing once its counter is past the extent.
UOp masked_body(const UOp& loop) {
  const UOp &counter = loop[0], inside = counter < extent_of(counter);
  const UOp body = guard(body_of(loop), counter, inside);
  UOps next = body[0].sources();
  for (size_t slot = 0; slot < next.size(); ++slot) {
    const UOp value = next[slot];
    // Zeros in a product cost nothing once its factors are staged. They can turn a sum of -0 into +0, and so does the
    // addition that follows every chain.
    next[slot] = axis_of(loop).role == Role::product && value.is(Op::Fma)
                     ? fma(where(inside, value[0], 0), where(inside, value[1], 0), value[2])
                     : where(inside, value, carried(counter, slot, value.type()));
  }
  return tuple({tuple(next), body[1]});
}

/// The body at `position`, or past the extent a copy of the last iteration that stores nothing.
UOp repeating_body(const UOp& loop, const UOp& position) {
  const UOp& extent = extent_of(loop[0]);
  const auto visit = [&](const UOp& node, UOps sources) {
    if (node.is(Op::Store)) sources.back() = sources.back() & (position < extent);
    return node == loop[0] ? minimum(position, extent - 1) : node.with(std::move(sources));
  };
  return transform(body_of(loop), visit, [&](const UOp& node) { return depends_on(node, loop[0]); });
}

/// The butterfly joins the high bits of the lane first, so the outer part of the axis is the inner Tree.
UOp split_tree(const UOp& tree, int64_t factor, int new_axis) {
  const int64_t extent = extent_of(tree[0]).bounds().max;
  if (factor <= 1 || factor >= extent || extent % factor != 0) return {};
  const UOp high = range(axis_of(tree), index(extent / factor)), low = range({new_axis, Role::tree}, index(factor));
  const UOp first = tree.with({high, tree[1], instantiate(tree[2], tree[0], high * factor + low)});
  return tree.with({low, tree[1], tuple(results_of(first))});
}

UOp transformed(const Split& split, const UOp& binder, int new_axis) {
  const auto [id, factor, tail] = split;
  const Role role = axis_of(binder).role;
  const UOp& extent = extent_of(binder[0]);
  if (axis_of(binder).mode != Mode::serial || factor < 1) return {};
  if (binder.is(Op::Tree)) return split_tree(binder, factor, new_axis);
  if (tail == Tail::shift && (role != Role::parallel || extent.bounds().min < factor || !is_repeatable(binder))) {
    return {};
  }
  if (tail == Tail::repeat && (role != Role::parallel || !find_all(binder, Op::Stage).empty())) return {};
  const UOp outer = range({id, role, tail == Tail::peel ? Mode::peeled : Mode::serial}, ceil_div(extent, factor));
  const UOp start = tail == Tail::shift ? minimum(outer * factor, extent - factor) : outer * factor;
  const UOp inner = range({new_axis, role}, tail == Tail::clamp ? minimum(extent - start, factor) : index(factor));
  const UOps& initial = binder[1].sources();
  const UOp whole = tail == Tail::mask || tail == Tail::peel ? masked_body(binder) : body_of(binder);
  const UOp body = tail == Tail::repeat ? repeating_body(binder, start + inner)
                                        : instantiate(whole, binder[0], start + inner, carried(inner, initial));
  const UOp tile = loop(inner, carried(outer, initial), body[0].sources(), body[1].sources());
  return loop(outer, initial, results_of(tile), body[1].sources().empty() ? UOps() : UOps{tile});
}

UOp transformed(const Merge& merge, const UOp& outer) {
  const UOp inner = outer.is(Op::Loop) ? only_child(outer) : UOp();
  if (!inner || axis_of(inner).id != merge.inner || !is_plain_parallel(outer) || !is_plain_parallel(inner) ||
      depends_on(extent_of(inner[0]), outer[0])) {
    return {};
  }
  const UOp &width = extent_of(inner[0]), both = range({merge.outer}, maximum(extent_of(outer[0]), 0) * width);
  const UOp body = instantiate(inner[3], outer[0], floor_div(both, width));
  return loop(both, {}, {}, instantiate(body, inner[0], both % width).sources());
}

UOp reordered(const UOp& kernel, Axes axes) {
  std::erase_if(axes, [&](int axis) { return !find_binder(kernel, axis); });
  if (axes.empty()) return kernel;
  const UOps binders = binders_of(kernel);
  const UOp top = *std::ranges::find_if(binders, [&](const UOp& at) { return std::ranges::count(axes, id_of(at[0])); });
  if (axis_of(top).role != Role::parallel) return {};
  UOps ranges(axes.size()), effects;
  UOp level = top;
  for (size_t depth = 0; depth < axes.size(); ++depth, level = only_child(level)) {
    const auto place = level ? std::ranges::find(axes, axis_of(level).id) : axes.end();
    if (place == axes.end()) return {};
    ranges[place - axes.begin()] = level[0];
    effects = level[3].sources();
  }
  const UOp result = nest(ranges, effects);
  return result.axes() == top.axes() ? substitute(kernel, {{top, result}}) : UOp();  // else an extent lost its axis
}

UOp transformed(const Bind& bind, const UOp& binder) {
  Axis axis = axis_of(binder);
  if (axis.mode != Mode::serial) return {};
  axis.mode = bind.mode;
  const UOp bound = range(axis, extent_of(binder[0]));
  const UOps values = binder.is(Op::Loop) ? carried(bound, binder[1].sources()) : UOps();
  UOps sources;
  for (const UOp& source : binder.sources()) sources.push_back(instantiate(source, binder[0], bound, values));
  return binder.with(sources);
}

/// Whether the iterations can run side by side through everything inside.
bool can_run_in_step(const UOp& binder) {
  const UOp& counter = binder[0];
  const bool vector = axis_of(binder).mode == Mode::vector;
  const UOps inside = topological_order(tuple({binder[2], binder.sources().back()}),
                                        [&](const UOp& node) { return depends_on(node, counter); });
  return std::ranges::none_of(inside, [&](const UOp& node) {
    if (!vector || !is_binder(node)) return node.is(Op::Stage) || (vector && node.is(Op::Prefetch));
    return axis_of(node).mode == Mode::vector || depends_on(extent_of(node[0]), counter);
  });
}

bool can_be_lowered(const UOp& binder, const UOp& kernel) {
  const auto [id, role, mode] = axis_of(binder);
  const int64_t extent = integer_of(extent_of(binder[0])).value_or(0);
  const bool independent = role == Role::parallel || role == Role::tree;
  switch (mode) {
    case Mode::serial: return true;
    case Mode::peeled: return binder.is(Op::Loop);
    case Mode::shard: return role == Role::parallel && kernel.sources() == UOps{binder};
    case Mode::unrolled: return extent > 0 && extent <= most_copies && (!independent || can_run_in_step(binder));
    case Mode::vector:
      return independent && std::has_single_bit<uint64_t>(extent) && extent <= most_copies && can_run_in_step(binder);
    default: return independent && extent > 0;
  }
}

UOp dispatch(const Transform& transform, const UOp& kernel, int new_axis) {
  const auto at = [&](int axis, const auto& change) {
    const UOp binder = find_binder(kernel, axis);
    if (!binder) return kernel;
    const UOp replacement = change(binder);
    return replacement ? substitute(kernel, {{binder, replacement}}) : UOp();
  };
  if (const auto* split = std::get_if<Split>(&transform)) {
    return at(split->axis, [&](const UOp& binder) { return transformed(*split, binder, new_axis); });
  }
  if (const auto* merge = std::get_if<Merge>(&transform)) {
    return at(merge->outer, [&](const UOp& binder) { return transformed(*merge, binder); });
  }
  if (const auto* bind = std::get_if<Bind>(&transform)) {
    return at(bind->axis, [&](const UOp& binder) { return transformed(*bind, binder); });
  }
  if (const auto* reorder = std::get_if<Reorder>(&transform)) return reordered(kernel, reorder->axes);
  if (const auto* result = std::get_if<StageResult>(&transform)) return stage(*result, kernel, new_axis);
  if (const auto* offsets = std::get_if<StageOffsets>(&transform)) return stage(*offsets, kernel, new_axis);
  if (const auto* fetch = std::get_if<Prefetch>(&transform)) return prefetch(*fetch, kernel);
  if (const auto* row = std::get_if<StageRow>(&transform)) return stage(*row, kernel, new_axis);
  if (const auto* fetch = std::get_if<PrefetchRow>(&transform)) return prefetch(*fetch, kernel);
  if (const auto* factor = std::get_if<StageFactor>(&transform)) return stage(*factor, kernel, new_axis);
  return stage(std::get<StageSums>(transform), kernel, new_axis);
}

}  // namespace

UOp apply(const Transform& transform, const UOp& kernel, int first_new_axis) {
  const UOp raw = dispatch(transform, kernel, first_new_axis);
  if (!raw || raw.axes().any()) return {};
  const UOp result = simplify(raw);
  const auto is_legal = [&](const UOp& binder) { return can_be_lowered(binder, result); };
  return std::ranges::all_of(binders_of(result), is_legal) ? result : UOp();
}

}  // namespace mind::codegen
