// Reductions on a GPU that threads share: one for each lane of the order of summation.
#pragma once

#include "codegen/opt/analysis.h"
#include "uop/target.h"

namespace mind::codegen {

inline constexpr int64_t workgroup_threads = 256;

/// False, and no change, if each thread had better do whole reductions alone.
bool reduce_in_teams(Transformer& transformer, const RowsAndColumns& axes, const uop::Target& target);

/// How many neighbours along an axis one access can move, of the widest elements that the kernel streams along it.
int64_t run_along(const uop::UOp& kernel, const uop::UOp& range, const uop::Target& target);

/// Whether the kernel is small enough to compile quickly, and to fit the registers, with many copies of its body.
bool is_small_kernel(const uop::UOp& kernel);

/// Unrolls each innermost sequential fold, so that the loads of several steps are in flight before one is needed.
void overlap_steps(Transformer& transformer, int64_t steps);

}  // namespace mind::codegen
