// A scatter applies its updates in order, so a thread cannot take a share of them. It can take a share of the places.
#pragma once

#include "schedule/schedule.h"

namespace mind::schedule {

/// Where a scatter has too few threads for a GPU, several walk the same updates, each applying those to its own places.
void share_scatters(Schedule& schedule, const uop::Target& target);

}  // namespace mind::schedule
