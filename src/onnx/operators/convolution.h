// The convolution that several operators are built on.
#pragma once

#include "onnx/operator.h"

namespace mind::onnx {

/// Checks the ranks, and gives the weight's spatial extents.
std::vector<int64_t> kernel_of(const Call& call, const Tensor& x, const Tensor& weight);
/// As the attributes of a Conv node ask. The bias may be undefined.
Tensor convolved(const Call& call, const Tensor& x, const Tensor& weight, const Tensor& bias);

}  // namespace mind::onnx
