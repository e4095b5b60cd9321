// The transforms that move data. Packed panels, shared-memory tiles and im2col are all one of them.
#pragma once

#include "codegen/opt/transform.h"

namespace mind::codegen {

uop::UOp new_scratch(const uop::UOp& kernel, DType dtype, uop::Space space, int64_t elements, int slots);

/// Null if illegal.
uop::UOp stage(const StageFactor& request, const uop::UOp& kernel, int first_new_axis);
uop::UOp stage(const StageResult& request, const uop::UOp& kernel, int first_new_axis);
uop::UOp stage(const StageOffsets& request, const uop::UOp& kernel, int first_new_axis);
uop::UOp prefetch(const Prefetch& request, const uop::UOp& kernel);
uop::UOp stage(const StageSums& request, const uop::UOp& kernel, int first_new_axis);

}  // namespace mind::codegen
