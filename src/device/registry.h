// Devices by name.
#pragma once

#include <string_view>
#include <vector>

#include "device/device.h"

namespace mind::device {

/// `cpu`, `cuda`, `cuda:N`, or `gpu` for the best one present, in any case. Opens the device on first use.
/// Throws DeviceError, listing the choices and saying what to install.
Device& find(std::string_view name);

/// Those that `find` has returned so far.
std::vector<Device*> opened_devices();

/// The cores that the process may use, by its affinity and its control group's quota.
int available_cores();

}  // namespace mind::device
