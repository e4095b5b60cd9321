// What a profile says that a kernel does.
#pragma once

#include "uop/uop.h"

namespace mind::codegen {

struct Cost {
  /// A fused multiply-add counts as two, and a function such as exp as the operations that compute it.
  double flops = 0;
  /// Each array counts once, or as many of its elements as are touched if those are fewer.
  double bytes = 0;
};

/// Of a kernel before any transform, with each symbol at its greatest.
Cost cost_of(const uop::UOp& scheduled);

}  // namespace mind::codegen
