// A product with a few rows reads each element of its matrix once, and is bound by memory as a reduction is.
#pragma once

#include "uop/target.h"
#include "uop/uop.h"

namespace mind::schedule {

/// For a target whose matrix unit frees the order of 16-bit products: those too narrow for it become reductions.
uop::UOp reduce_skinny_products(const uop::UOp& graph, const uop::Target& target);

}  // namespace mind::schedule
