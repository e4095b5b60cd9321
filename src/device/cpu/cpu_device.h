// The host as a device.
#pragma once

#include "device/device.h"

namespace mind::device::cpu {

/// There is one, number 0. Its launches end before they return.
std::unique_ptr<Device> open(int ordinal);

/// Throws DeviceError, listing the choices, if the backend is unknown or its module is absent. Loads nothing.
void check_backend_name(const std::string& name);

}  // namespace mind::device::cpu
