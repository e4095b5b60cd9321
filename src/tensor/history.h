// What `grad` needs to know of tensors that have been computed: their graph and its leaves, but no activations, and no
// hold on a parameter's old values.
#pragma once

#include "tensor/cell.h"

namespace mind::detail {

/// The graph with the lazy Values that were made after serial number `start` spelled out, so that its leaves are what
/// entered from outside.
UOp opened_since(uint64_t start, const UOp& graph);

// The caller of each of the others holds `lock_cells`.

/// Gives each tracked Value its history. Call it before their definitions are dropped.
void record_histories(const UOps& values);

/// One graph from the parameters to `value`, with a Mark for each tensor on the way. Throws if part of it is lost.
UOp recall(const UOp& value);

/// Whether `value` was computed from the present value of `parameter`.
bool derives_from(const UOp& value, const UOp& parameter);

/// The parameter no longer has this value.
void supersede(Cell& parameter);
/// The tensor has this Value again.
void reinstate(const UOp& value);

/// Tracks `copy`, which holds the data of the computed Value `original` on another device. No graph spans two devices,
/// so its history is a leaf, which refers to the original's.
void record_transfer(const UOp& original, const UOp& copy);

}  // namespace mind::detail
