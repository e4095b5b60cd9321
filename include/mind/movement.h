// Joining, padding and rearranging tensors.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "mind/tensor.h"

namespace mind {

[[nodiscard]] Tensor concat(const std::vector<Tensor>& parts, int axis = 0);
/// A pair for each axis, from the first. A negative amount crops.
[[nodiscard]] Tensor pad(const Tensor& x, const std::vector<std::pair<int64_t, int64_t>>& before_after_per_axis,
                         Scalar value = 0);

}  // namespace mind
