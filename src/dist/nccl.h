// Collectives on a GPU. NCCL is opened at run time, so building needs none of it.
#pragma once

#include "dist/call.h"

namespace mind::dist {

/// Throws DeviceError if NCCL is absent, or if this rank has used another GPU.
void require_nccl(const Device& device);

/// A reduction or a broadcast changes its parts in place. The others read one and write a second.
extern const support::Effect nccl_effect;

}  // namespace mind::dist
