// Builds PTX into cubins with the driver's own compiler, so that no toolkit is needed.
#pragma once

#include "device/cuda/context.h"

namespace mind::device::cuda {

/// The context must outlive the backend and its kernels.
std::unique_ptr<Backend> make_ptx_backend(const Context& context);

}  // namespace mind::device::cuda
