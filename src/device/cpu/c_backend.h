// Builds C into shared objects with a compiler of the machine's.
#pragma once

#include "device/cpu/hardware.h"
#include "device/device.h"

namespace mind::device::cpu {

/// `compiler` is a name or a path; if empty, clang, the newest clang-N, or cc. Throws DeviceError if there is none.
/// Nothing is run until a kernel is compiled.
std::unique_ptr<Backend> make_c_backend(const std::string& compiler, const Processor& processor = host_processor());

/// The source, with `suffix` on the names of its static functions and its structs, so that it can share a file.
/// Kernels could share equal functions instead, but what is inlined would then depend on their company.
std::string with_private_names(const std::string& source, const std::string& suffix);

}  // namespace mind::device::cpu
