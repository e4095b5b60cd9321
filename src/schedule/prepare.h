// Leaves only what fusion has to look at: no composites or marks, no idle views, no empty operands.
#pragma once

#include "uop/pattern.h"

namespace mind::schedule {

const uop::Rules& tensor_rules();

uop::UOp prepare(const uop::UOp& graph);

}  // namespace mind::schedule
