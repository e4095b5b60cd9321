// An AMD GPU as a device.
#pragma once

#include "device/device.h"

namespace mind::device::hip {

/// Throws DeviceError if there is no ROCm, or no such GPU.
std::unique_ptr<Device> open(int ordinal);

}  // namespace mind::device::hip
