// Compiles LLVM IR or MLIR in the process, with the loadable modules.
#pragma once

#include "device/cpu/hardware.h"
#include "device/device.h"

namespace mind::device::cpu {

/// Both throw DeviceError if a module is absent or can't be loaded.
std::unique_ptr<Backend> make_llvm_backend(const Processor& processor = host_processor());
/// Lowers to LLVM IR, and so needs that module too.
std::unique_ptr<Backend> make_mlir_backend(const Processor& processor = host_processor());

}  // namespace mind::device::cpu
