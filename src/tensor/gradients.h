// Reverse-mode differentiation, from graph to graph.
#pragma once

#include <vector>

#include "mind/tensor.h"

namespace mind::detail {

/// As `grad`, but undefined for a tensor that is frozen, or that the loss doesn't depend on.
std::vector<Tensor> gradients(const char* operation, const Tensor& loss, const std::vector<Tensor>& wrt);

}  // namespace mind::detail
