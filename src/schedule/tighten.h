#pragma once

#include "schedule/schedule.h"

namespace mind::schedule {

/// Ends loops where the rest of their iterations could not matter: a reduction whose terms are the identity from some
/// limit on, and then the loops that compute those terms. A limit may depend on Symbols, on a chain's piece, and on
/// loaded scalars. So causal attention skips half its scores, and decoding costs a cache's length, not its capacity.
void tighten_loops(Schedule& schedule, const uop::Target& target);

}  // namespace mind::schedule
