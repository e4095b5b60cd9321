// The most that the host can do, by measurement: no interface tells its clock, its units or its memory's speed.
#pragma once

#include "device/device.h"

namespace mind::device::cpu {

/// Takes a fraction of a second, and for that long up to 256 MB.
Peak measure_peak(int threads);

}  // namespace mind::device::cpu
