// The simplifier. Every rule keeps every bit of every value, so it may run at any stage and any number of times.
#pragma once

#include "uop/pattern.h"
#include "uop/uop.h"

namespace mind::uop {

/// Identities of numbers and bools, and constant folding.
const Rules& arithmetic_rules();
/// Keeps index expressions in one canonical form, so that equal addresses and extents are the same node.
const Rules& index_rules();
/// Loops that run once or never, and accesses whose mask is known.
const Rules& kernel_rules();

UOp simplify(const UOp& root);

}  // namespace mind::uop
