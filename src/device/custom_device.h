// A user's device, behind the interface that the rest of MIND knows.
#pragma once

#include "device/device.h"
#include "mind/registry.h"

namespace mind::device {

/// Throws DeviceError if a property is out of range.
std::unique_ptr<Device> adapt(const std::string& name, std::shared_ptr<CustomDevice> custom);

}  // namespace mind::device
