// Judges the results of an operation. Each check throws Error, and says which element is wrong.
#pragma once

#include "operations.h"

namespace mind::bench {

/// For f32: some elements of the first result, against `Operation::reference`.
void check_samples(const Operation& operation, const Tensors& operands, const Tensor& result, double tolerance);

/// For lower precisions: every element of every result, against the same operation in f32 on the same device.
void check_against_f32(const Operation& operation, const Tensors& operands, const Tensors& results, double tolerance);

}  // namespace mind::bench
