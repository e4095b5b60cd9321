// Graphs as text, for people.
#pragma once

#include <string>

#include "uop/uop.h"

namespace mind::uop {

/// A line for each node, sources first. Constants, tuples and index arithmetic are written where they are used.
std::string to_string(const UOp& root);

std::string to_string(Mode mode);
std::string to_string(Space space);

/// `[32, 2 * batch]`
std::string shape_string(const UOps& shape);

}  // namespace mind::uop
