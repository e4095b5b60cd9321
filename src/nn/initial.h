// The initial values that modules share.
#pragma once

#include <cmath>

#include "mind/elementwise.h"
#include "mind/grad.h"
#include "mind/random.h"

namespace mind::nn {

inline Tensor uniform_parameter(const Shape& shape, double bound) { return param(rand(shape) * (2 * bound) - bound); }

/// Uniform within 1 / sqrt(fan_in), which is what PyTorch's default comes to.
inline Tensor default_parameter(const Shape& shape, int64_t fan_in) {
  return uniform_parameter(shape, fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0);
}

}  // namespace mind::nn
