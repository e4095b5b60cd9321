// The door through which the viewer sees plans. Each is made anew, and run a few times to be timed.
#pragma once

#include "jit/watch/explanation.h"
#include "mind/program.h"

namespace mind::detail {

/// Of what is still to be computed for them. They stay lazy.
std::vector<exec::Explanation> explanations_of(const std::vector<Tensor>& tensors);
/// Of one call.
std::vector<exec::Explanation> explanations_of(const TensorProgram& program,
                                               const std::map<std::string, Tensor>& inputs);

}  // namespace mind::detail
