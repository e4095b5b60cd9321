// WGSL, compiled by wgpu and then by the driver.
#pragma once

#include "device/webgpu/queue.h"

namespace mind::device::webgpu {

/// Mesa's llvmpipe ends a thread's loops after this many.
inline constexpr int64_t most_software_iterations = 65535;

uop::Target target_of(const Adapter& adapter);

std::unique_ptr<Backend> make_wgsl_backend(const Connection& connection, Queue& queue);

}  // namespace mind::device::webgpu
