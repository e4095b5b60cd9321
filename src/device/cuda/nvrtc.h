// CUDA C++, compiled by NVRTC.
#pragma once

#include "device/gpu/toolkit.h"

namespace mind::device::cuda {

/// Loaded on first use, and for good. Throws DeviceError, saying what to install.
const gpu::RuntimeCompiler& nvrtc();

/// For an architecture such as `sm_90`. PTX for an older one serves a GPU that is newer than the toolkit.
std::vector<std::string> nvrtc_options(const uop::Target& target);

}  // namespace mind::device::cuda
