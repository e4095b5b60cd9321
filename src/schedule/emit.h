// Turns each cluster into a kernel: loops over its shape, around stores of scalar expressions.
#pragma once

#include "schedule/fuse.h"
#include "schedule/schedule.h"

namespace mind::schedule {

/// Leaves the arrays without places in memory.
Schedule emit_kernels(const uop::UOps& inputs, const uop::UOps& outputs, const std::vector<Cluster>& clusters,
                      const Layouts& layouts);

}  // namespace mind::schedule
