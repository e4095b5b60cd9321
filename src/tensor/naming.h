// The user's names for tensors, which profiles, traces and pages show.
#pragma once

#include <string>

#include "mind/tensor.h"

namespace mind::detail {

/// For an input or an output of the program that is being traced. A tensor that has a name keeps it.
void name_in_trace(const Tensor& tensor, const std::string& name);

}  // namespace mind::detail
