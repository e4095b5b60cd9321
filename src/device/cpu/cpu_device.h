// The host as a device.
#pragma once

#include "device/device.h"

namespace mind::device::cpu {

/// There is one, number 0. Its launches end before they return.
std::unique_ptr<Device> open(int ordinal);

}  // namespace mind::device::cpu
