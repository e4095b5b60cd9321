#pragma once

#include "schedule/schedule.h"

namespace mind::schedule {

/// A product that was cut into chunks has zeros after its last term. This ends its loop there instead, so that a CPU
/// can read the factors in place.
void trim_products(Schedule& schedule, const uop::Target& target);

}  // namespace mind::schedule
