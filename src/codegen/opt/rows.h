// The transforms for kernels that make several passes over a row.
#pragma once

#include "codegen/opt/transform.h"

namespace mind::codegen {

/// Null if illegal.
uop::UOp stage(const StageRow& request, const uop::UOp& kernel, int new_axis);
uop::UOp prefetch(const PrefetchRow& request, const uop::UOp& kernel);

}  // namespace mind::codegen
