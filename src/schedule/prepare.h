// Leaves only what fusion has to look at: no composites or marks, no idle views, no empty operands.
#pragma once

#include "uop/pattern.h"

namespace mind::schedule {

const uop::Rules& tensor_rules();

uop::UOp prepare(const uop::UOp& graph);

/// A small float that is widened and rounded again stays as it is. A NaN keeps its payload, which rounding would not.
uop::UOp drop_round_trips(const uop::UOp& graph);

}  // namespace mind::schedule
