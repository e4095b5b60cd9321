// Calls a function of the host program with its natural signature, through libffi.
#pragma once

#include <memory>
#include <vector>

#include "device/device.h"
#include "mind/dtype.h"

namespace mind::device::cpu {

/// The function returns nothing, and a pointer is a u64. Throws DeviceError if libffi is absent.
std::shared_ptr<const Kernel> make_ffi_kernel(Address function, const std::vector<DType>& parameters);

}  // namespace mind::device::cpu
