// Adding up the gradients that reach one value.
#pragma once

#include "uop/uop.h"

namespace mind::detail {

/// The same bits as adding the terms from left to right; null for none. The gradients of many slices that don't overlap
/// are concatenated, since adding each to the whole would take time quadratic in their number.
uop::UOp sum_of_gradients(const uop::UOps& terms);

}  // namespace mind::detail
