// A door for what must see each graph that the process plans, such as a test that compiles them for absent devices.
#pragma once

#include "schedule/schedule.h"

namespace mind::exec {

/// Is called by whichever thread makes a plan.
using RequestObserver = void (*)(const schedule::Request& request);

/// There is one at a time; null for none.
void observe_requests(RequestObserver observer);

}  // namespace mind::exec
