// Building and taking apart kernels.
//
// A kernel is a graph whose root is a Group of effects. Loop and Tree bind a Range, as a lambda binds a variable.
// A value has no place of its own: it is computed in the loop of the innermost axis that it depends on. So loop
// invariants move by themselves, and a loop transform is a substitution.
#pragma once

#include "uop/uop.h"

namespace mind::uop {

inline UOp range(Axis axis, const UOp& extent) { return make(Op::Range, {extent}, axis); }
inline const UOp& extent_of(const UOp& range) { return range[0]; }
inline int id_of(const UOp& range) { return range.as<Axis>().id; }
inline bool depends_on(const UOp& node, const UOp& range) { return node.axes()[id_of(range)]; }

/// A Loop's or a Tree's own axis.
inline const Axis& axis_of(const UOp& binder) { return binder[0].as<Axis>(); }
inline bool is_binder(const UOp& node) { return node.is(Op::Loop) || node.is(Op::Tree); }

inline UOp group(UOps nodes) { return make(Op::Group, std::move(nodes)); }
UOp carried(const UOp& range, size_t slot, Type type);
/// The Carried nodes for a loop that starts from these values.
UOps carried(const UOp& range, const UOps& initial);
UOp loop(const UOp& range, UOps initial, UOps next, UOps effects = {});
/// Loops around effects, outermost first.
UOp nest(const UOps& ranges, UOps effects);
/// Get of each slot.
UOps results_of(const UOp& binder);

UOp splat(const UOp& value, int lanes);
UOp store(const UOp& memory, const UOp& address, const UOp& value, const UOp& mask);
UOp load(const UOp& memory, const UOp& address, const UOp& mask, int lanes = 1);
/// A load whose value matters only where `needed` holds. It keeps as little of that mask as safety asks for.
UOp load_if_needed(const UOp& memory, const UOp& address, const UOp& needed);
/// The Buffer or Scratch behind its versions.
const UOp& storage_of(const UOp& memory);
inline bool is_in_registers(const UOp& memory) {
  return storage_of(memory).is(Op::Scratch) && storage_of(memory).as<Allocation>().space == Space::registers;
}

/// The row-major position of `indices`, and back.
UOp flatten(const UOps& indices, const UOps& extents);
UOps unflatten(UOp position, const UOps& extents);
UOp product_of(const UOps& extents);
UOps row_major_strides(const UOps& extents);

UOps conjuncts(const UOp& condition);

/// Puts `counter` for the range, and `values` for what its loop carries.
UOp instantiate(const UOp& body, const UOp& range, const UOp& counter, const UOps& values = {});

/// Keeps the accesses that depend on `range` from touching memory unless `condition` holds.
UOp guard(const UOp& body, const UOp& range, const UOp& condition);

/// Runs a Loop of constant extent in line. The result stands wherever the Loop stood.
UOp inline_iterations(const UOp& loop);

UOp make_combiner(UOps identities, UOps results);
inline const UOps& identities_of(const UOp& combiner) { return combiner[0].sources(); }
UOps combine(const UOp& combiner, const UOps& left, const UOps& right);

}  // namespace mind::uop
