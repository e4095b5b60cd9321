// From text to a tree. docs/language.md has the grammar.
#pragma once

#include "language/syntax.h"

namespace mind::language {

/// Throws for faults of syntax, after going on to find more.
Syntax parse(const Source& source);

}  // namespace mind::language
