// The derivative of each operation. Each is a graph of the same operations, so it can be differentiated in turn.
#pragma once

#include "uop/uop.h"

namespace mind::detail {

/// The nodes that a gradient of `node` flows on to.
std::span<const uop::UOp> differentiable_sources(const uop::UOp& node);

/// The gradient for number `source` of those, given `gradient` for the node.
uop::UOp adjoint(const uop::UOp& node, const uop::UOp& gradient, size_t source);

}  // namespace mind::detail
