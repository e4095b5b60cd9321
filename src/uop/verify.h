// What a graph must satisfy at each stage. A failure is a fault in the compiler, never in the user's program.
#pragma once

#include <string_view>

#include "uop/uop.h"

namespace mind::uop {

enum class Level : uint8_t {
  tensor,   ///< shaped values; no loops or memory
  kernel,   ///< scalars in loops; every axis is bound
  lowered,  ///< what renderers print: plain loops, primitive operations, and operands of one width
};

/// Throws an Error that names `pass`, the broken rule and the node.
void verify(const UOp& root, Level level, std::string_view pass);

}  // namespace mind::uop
