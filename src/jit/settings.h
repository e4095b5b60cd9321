// From what the user set to what a runtime goes by.
#pragma once

#include "mind/runtime.h"

namespace mind::exec {

/// Fills in from the environment what `config` leaves open, and throws DeviceError for a value that is unknown.
RuntimeConfig resolved(RuntimeConfig config);

}  // namespace mind::exec
