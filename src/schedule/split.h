// A long reduction with few results leaves most of a device idle. This cuts one in two at a seam that its order of
// summation already has (uop/order.h), so that the first half is parallel and no bit changes.
#pragma once

#include "uop/target.h"
#include "uop/uop.h"

namespace mind::schedule {

uop::UOp split_reductions(const uop::UOp& graph, const uop::Target& target);

}  // namespace mind::schedule
