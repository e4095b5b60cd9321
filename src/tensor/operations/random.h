// Random numbers are a pure function of the seed, the number of the draw and the element's position, so they fuse like
// any other arithmetic and are the same on every device.
#pragma once

#include "tensor/cell.h"

namespace mind::detail {

/// Takes the next draw.
UOp next_key(device::Device& device);
/// The elements of a draw at these positions, which are u64: multiples of the type's precision in [0, 1).
UOp uniform_at(const UOp& places, const UOp& key, DType dtype);
/// All of the next draw.
UOp uniform(const UOps& shape, DType dtype, device::Device& device);

}  // namespace mind::detail
