// Finds what each name means, and from that what each item uses and needs. It evaluates nothing, so it sees both sides
// of every `if`.
#pragma once

#include "language/syntax.h"

namespace mind::language {

/// What it can't resolve is a fault, and stays unknown.
void resolve(Syntax& syntax, Faults& faults);

/// Those that the given ones use, directly or not, and themselves; each after those that it uses.
std::vector<size_t> items_behind(const Syntax& syntax, std::set<size_t> roots);

}  // namespace mind::language
