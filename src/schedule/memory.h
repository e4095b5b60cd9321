// Where each array lives.
#pragma once

#include "schedule/schedule.h"

namespace mind::schedule {

/// For each array, the last kernel that touches it.
std::vector<size_t> last_uses(const Schedule& schedule);

/// Where an intermediate is copied only to be changed, and nothing reads it afterwards, it is changed where it lies.
void elide_copies(Schedule& schedule, size_t input_count);

/// Moves to the front the kernels that depend on weights alone, and keeps what they write.
void keep_steady_work(Schedule& schedule, const std::vector<int>& weights);

/// Moves the kernels that write donated outputs to the end, and accepts each donation that is then safe.
void plan_in_place(Schedule& schedule, std::vector<Donation> donations);

/// In chains, lets a result take the place of a local whose last use is to make it. Less then has to stay in cache.
void overwrite_locals(Schedule& schedule);

/// Gives each intermediate an offset in one arena. Two share space only if they are never live together.
/// Sizes are taken with each symbol at its greatest.
void plan_arena(Schedule& schedule, size_t input_count);

}  // namespace mind::schedule
