#pragma once

#include "schedule/schedule.h"

namespace mind::schedule {

/// Joins kernels into chains (uop/chain.h) where their outer loops agree, and a large intermediate is written and read
/// at the same index of those loops. It then never exists as a whole: attention's scores are one such.
void form_chains(Schedule& schedule, const uop::Target& target);

}  // namespace mind::schedule
