// WGSL, compiled by wgpu and then by the driver.
#pragma once

#include "device/webgpu/queue.h"

namespace mind::device::webgpu {

uop::Target target_of(const Adapter& adapter);

std::unique_ptr<Backend> make_wgsl_backend(const Connection& connection, Queue& queue);

}  // namespace mind::device::webgpu
