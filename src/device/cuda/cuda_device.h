// An NVIDIA GPU as a device.
#pragma once

#include "device/device.h"

namespace mind::device::cuda {

/// Throws DeviceError if there is no driver, or no such GPU.
std::unique_ptr<Device> open(int ordinal);

/// `capability` is 90 for sm_90. The driver's version, such as 12040, limits the instructions that it can assemble.
uop::Target target_for(uop::Target::Language language, int capability, int processors, int64_t shared_bytes,
                       int driver_version);

/// Throws DeviceError, listing the choices, unless it names a backend.
void check_backend_name(const std::string& name);

}  // namespace mind::device::cuda
