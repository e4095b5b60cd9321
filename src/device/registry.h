// Devices by name.
#pragma once

#include <string_view>
#include <vector>

#include "device/device.h"
#include "mind/registry.h"

namespace mind::device {

/// Such as `cpu`, `cuda:1`, or `gpu` for the best one present, in any case. Opens the device on first use.
/// Throws DeviceError, listing the choices and saying what to install.
Device& find(std::string_view name);

/// Those that `find` has returned so far.
std::vector<Device*> opened_devices();

/// What `list_devices` and `register_device` do.
std::vector<DeviceInfo> survey(const std::string& c_compiler);
void add(const std::string& name, std::shared_ptr<CustomDevice> custom);

/// The cores that the process may use, by its affinity and its control group's quota.
int available_cores();

}  // namespace mind::device
