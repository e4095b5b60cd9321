// CUDA C++, compiled by NVRTC, which is opened at run time.
#pragma once

#include <memory>
#include <string>

#include "device/device.h"

namespace mind::device::cuda {

/// The kernel `source.name` keeps that name, whatever its linkage. Needs no GPU. Throws CompileError with the log, or
/// DeviceError if NVRTC is absent.
std::string compile_to_ptx(const Source& source, const std::string& architecture);

/// Hands what NVRTC makes on to `ptx`, which must outlive it.
std::unique_ptr<Backend> make_nvrtc_backend(const Backend& ptx);

}  // namespace mind::device::cuda
