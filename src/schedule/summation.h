// The orders of uop/order.h, spelled out as loops.
#pragma once

#include <functional>

#include "uop/uop.h"

namespace mind::schedule {

/// The values at a position, which matter only where `needed` holds.
using Terms = std::function<uop::UOps(const uop::UOp& position, const uop::UOp& needed)>;
using NewRange = std::function<uop::UOp(uop::Role role, const uop::UOp& extent)>;

uop::UOps reduce_in_blocks(const uop::UOp& combiner, const uop::UOp& length, const Terms& terms,
                           const NewRange& new_range);

uop::UOps reduce_in_sequence(const uop::UOp& combiner, const uop::UOp& length, const Terms& terms,
                             const NewRange& new_range);

/// `terms` gives the two factors.
uop::UOp contract_in_chunks(DType dtype, const uop::UOp& length, const Terms& terms, const NewRange& new_range);

/// The same in one stretch, for a matrix unit.
uop::UOp accumulate(const uop::UOp& length, const Terms& terms, const NewRange& new_range);

}  // namespace mind::schedule
