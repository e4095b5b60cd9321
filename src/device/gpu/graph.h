// Launches as a CUDA or HIP graph.
#pragma once

#include "device/gpu/context.h"
#include "device/launch_graph.h"

namespace mind::device::gpu {

/// The kernels are ModuleKernels. Null if the driver can't put those in a graph, as early releases of ROCm can't.
std::unique_ptr<LaunchGraph> record_graph(const Context& context, std::span<const LaunchNode> nodes);

}  // namespace mind::device::gpu
