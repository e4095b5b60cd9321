// Winograd's F(2 x 2, 3 x 3): a tile of four results takes 16 multiplications for each pair of channels, not 36.
#pragma once

#include "tensor/layers/windows.h"

namespace mind::detail {

/// Of [batch, channels, height, width] with [filters, channels, 3, 3], in one group.
UOp winograd_convolution(const UOp& x, const UOp& weight, const std::vector<Slide>& slides);

}  // namespace mind::detail
