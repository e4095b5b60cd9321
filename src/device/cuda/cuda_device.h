// An NVIDIA GPU as a device.
#pragma once

#include "device/device.h"

namespace mind::device::cuda {

/// Throws DeviceError if there is no driver, or no such GPU.
std::unique_ptr<Device> open(int ordinal);

}  // namespace mind::device::cuda
