// Matrix products.
#pragma once

#include "mind/tensor.h"

namespace mind {

/// Vectors, matrices, and batches that broadcast.
[[nodiscard]] Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace mind
