#include "uop/loops.h"

#include <algorithm>

#include "uop/build.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::uop {
namespace {

/// The parts of `condition` without which the address could leave the memory.
UOp necessary_mask(const UOp& memory, const UOp& address, const UOp& condition) {
  const UOp& storage = storage_of(memory);
  const UOp elements = storage.is(Op::Buffer) ? storage[0] : index(storage.as<Allocation>().elements);
  if (equals(condition, 1) || (proves_less(index(-1), address) && proves_less(address, elements))) return boolean(true);
  UOp mask = boolean(true);
  for (const UOp& part : conjuncts(condition)) {
    if (part.axes().none() || (part.axes() & address.axes()).any()) mask = mask & part;
  }
  return simplify(mask);
}

}  // namespace

UOp carried(const UOp& range, size_t slot, Type type) {
  return make(Op::Carried, type, {range}, Slot{static_cast<int>(slot)});
}

UOps carried(const UOp& range, const UOps& initial) {
  UOps values;
  for (const UOp& value : initial) values.push_back(carried(range, values.size(), value.type()));
  return values;
}

UOp loop(const UOp& range, UOps initial, UOps next, UOps effects) {
  return make(Op::Loop, {range, tuple(std::move(initial)), tuple(std::move(next)), group(std::move(effects))});
}

UOp nest(const UOps& ranges, UOps effects) {
  for (size_t i = ranges.size(); i-- > 0;) effects = {loop(ranges[i], {}, {}, std::move(effects))};
  return effects.size() == 1 ? effects[0] : group(std::move(effects));
}

UOps results_of(const UOp& binder) {
  UOps results;
  for (size_t slot = 0; slot < binder[2].sources().size(); ++slot) results.push_back(get(binder, slot));
  return results;
}

UOp splat(const UOp& value, int lanes) {
  return value.lanes() == lanes ? value : make(Op::Splat, {value.dtype(), lanes}, {value});
}

UOp store(const UOp& memory, const UOp& address, const UOp& value, const UOp& mask) {
  return make(Op::Store, {memory, address, value, mask});
}

UOp load(const UOp& memory, const UOp& address, const UOp& mask, int lanes) {
  return make(Op::Load, {memory.dtype(), lanes}, {memory, address, mask});
}

UOp load_if_needed(const UOp& memory, const UOp& address, const UOp& needed) {
  const UOp position = simplify(address);
  return load(memory, position, necessary_mask(memory, position, simplify(needed)));
}

const UOp& storage_of(const UOp& memory) {
  return memory.op() >= Op::After && memory.op() <= Op::Words ? storage_of(memory[0]) : memory;
}

UOp flatten(const UOps& indices, const UOps& extents) {
  UOp position = index(0);
  for (size_t axis = 0; axis < indices.size(); ++axis) position = position * extents[axis] + indices[axis];
  return position;
}

UOps unflatten(UOp position, const UOps& extents) {
  UOps indices(extents.size());
  for (size_t axis = extents.size(); axis-- > 0;) {
    indices[axis] = axis == 0 ? position : position % extents[axis];
    position = floor_div(position, extents[axis]);
  }
  return indices;
}

UOp product_of(const UOps& extents) {
  Polynomial product(1);
  for (const UOp& extent : extents) product = product * Polynomial(extent);
  return product.node();
}

UOps row_major_strides(const UOps& extents) {
  UOps strides;
  for (auto next = extents.begin(); next != extents.end();) strides.push_back(product_of({++next, extents.end()}));
  return strides;
}

UOps conjuncts(const UOp& condition) {
  UOps parts, waiting{condition};
  while (!waiting.empty()) {
    const UOp next = std::move(waiting.back());
    waiting.pop_back();
    if (next.is(Op::And)) {
      waiting.insert(waiting.end(), {next[1], next[0]});
    } else if (!equals(next, 1) && std::ranges::count(parts, next) == 0) {
      parts.push_back(next);
    }
  }
  return parts;
}

UOp instantiate(const UOp& body, const UOp& range, const UOp& counter, const UOps& values) {
  const auto is_the_range = [&](const UOp& node) { return node.is(Op::Range) && id_of(node) == id_of(range); };
  const auto visit = [&](const UOp& node, UOps sources) {
    if (node.is(Op::Carried) && is_the_range(node[0])) return values[slot_of(node)];
    return is_the_range(node) ? counter : node.with(std::move(sources));
  };
  return transform(body, visit, [&](const UOp& node) { return depends_on(node, range); });
}

UOp guard(const UOp& body, const UOp& range, const UOp& condition) {
  const auto visit = [&](const UOp& node, UOps sources) {
    const bool could_stray = node.is(Op::Store) || (node.is(Op::Load) && depends_on(node[1], range));
    if (could_stray) sources.back() = sources.back() & condition;
    return node.with(std::move(sources));
  };
  return transform(body, visit, [&](const UOp& node) { return depends_on(node, range); });
}

UOp inline_iterations(const UOp& loop) {
  const int64_t count = extent_of(loop[0]).bounds().max;
  UOps values = loop[1].sources(), steps;
  for (int64_t i = 0; i < count; ++i) {
    const UOp body = instantiate(tuple({loop[2], loop[3]}), loop[0], index(i), values);
    values = body[0].sources();
    steps.insert(steps.end(), body[1].sources().begin(), body[1].sources().end());
    // Listed so that the iterations run one after another, and not each carried value's whole chain in turn.
    if (count > 1 && values.size() > 1) steps.insert(steps.end(), values.begin(), values.end());
  }
  if (values.empty()) return group(steps);
  if (!steps.empty()) {
    const UOp all = group(steps);
    for (UOp& value : values) value = make(Op::After, {value, all});
  }
  return tuple(values);
}

UOp make_combiner(UOps identities, UOps results) {
  return make(Op::Combiner, {tuple(std::move(identities)), tuple(std::move(results))});
}

UOps combine(const UOp& combiner, const UOps& left, const UOps& right) {
  if (left == identities_of(combiner)) return right;
  if (right == identities_of(combiner)) return left;
  const auto visit = [&](const UOp& node, UOps sources) {
    if (!node.is(Op::Operand)) return node.with(std::move(sources));
    const auto slot = static_cast<size_t>(slot_of(node));
    return slot < left.size() ? left[slot] : right[slot - left.size()];
  };
  return transform(combiner[1], visit).sources();
}

}  // namespace mind::uop
