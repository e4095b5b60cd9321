// Chooses the form of attention that suits the target.
#pragma once

#include "uop/target.h"
#include "uop/uop.h"

namespace mind::schedule {

/// Takes the tiled side of each Either, if the target has a matrix unit. Attention with too few queries to occupy the
/// processors is split along its keys.
uop::UOp choose_tiled_forms(const uop::UOp& graph, const uop::Target& target);

}  // namespace mind::schedule
