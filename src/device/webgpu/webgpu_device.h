// Any GPU that wgpu-native can drive, and software drivers such as lavapipe.
#pragma once

#include <memory>

#include "device/device.h"

namespace mind::device::webgpu {

/// Throws DeviceError, saying what to install, if there is no such adapter.
std::unique_ptr<Device> open(int ordinal);

}  // namespace mind::device::webgpu
