// Reverse-mode differentiation, from graph to graph.
#pragma once

#include <vector>

#include "mind/tensor.h"
#include "uop/uop.h"

namespace mind::detail {

/// Gradients by the identity of a tensor; null until something flows to it.
using Totals = std::unordered_map<uint64_t, uop::UOp>;

/// Adds to each of `wanted` what flows to its parameter or its Mark, given `seed` for `root`.
void backpropagate(const uop::UOp& root, const uop::UOp& seed, Totals& wanted);

/// As `grad`, but undefined for a tensor that is frozen, or that the loss doesn't depend on.
std::vector<Tensor> gradients(const char* operation, const Tensor& loss, const std::vector<Tensor>& wrt);

}  // namespace mind::detail
