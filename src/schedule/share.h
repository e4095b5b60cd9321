// One kernel for the steps of an unrolled loop.
#pragma once

#include "schedule/schedule.h"

namespace mind::schedule {

/// Where many kernels differ only in where their accesses to each buffer begin, as those that read `x[t]` do, makes
/// those places Symbols, and so the kernels one node.
void share_kernels(Schedule& schedule);

}  // namespace mind::schedule
