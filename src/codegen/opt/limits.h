// Keeping a kernel within its target's limits. Past some of them, a device gives wrong results and no error.
#pragma once

#include "codegen/opt/transform.h"
#include "codegen/program.h"
#include "uop/target.h"

namespace mind::codegen {

/// Unrolls the busiest loops in part, if a thread would run more iterations than the target allows.
void shorten_loops(Transformer& transformer, const uop::Target& target);

/// Throws LimitError. `kernel` is the one that `program` was lowered from.
void check_limits(const uop::UOp& kernel, const Program& program, const uop::Target& target);

}  // namespace mind::codegen
