// The oracle. It runs a tensor graph one node at a time, and shares nothing with the scheduler or the code generator
// but the definitions in uop: what each elementwise operation computes, and the order of each reduction.
#pragma once

#include "jit/plan.h"

namespace mind::exec {

std::shared_ptr<const Plan> make_interpreter(const Request& request, device::Device& host);

}  // namespace mind::exec
