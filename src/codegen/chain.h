// A chain's members are optimised and lowered as kernels for one core, and only then joined.
#pragma once

#include <functional>

#include "codegen/opt/transform.h"
#include "uop/chain.h"
#include "uop/target.h"

namespace mind::codegen {

/// Chooses a kernel's transforms.
using Optimizer = std::function<Transformer(const uop::UOp& kernel, const uop::Target& target)>;

/// Applies `optimize` to the kernel, or to each member if it is a chain.
Transformer optimize_members(const uop::UOp& kernel, const uop::Target& target, const Optimizer& optimize);

/// One lowered kernel, which shards the pieces. The members must be lowered.
uop::UOp join_members(const uop::Chain& chain, const uop::Target& target);

}  // namespace mind::codegen
