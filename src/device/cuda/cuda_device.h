// An NVIDIA GPU as a device.
#pragma once

#include "device/device.h"

namespace mind::device::cuda {

/// Throws DeviceError if there is no driver, or no such GPU.
std::unique_ptr<Device> open(int ordinal);

/// Throws DeviceError, listing the choices, unless it names a backend.
void check_backend_name(const std::string& name);

}  // namespace mind::device::cuda
