// Gathers what the viewer shows of a plan.
#pragma once

#include "jit/watch/watch.h"

namespace mind::exec {

/// Calls `run` a few times, and adds an Explanation to the context's records.
void explain_plan(const Provenance& provenance, device::Device& device, Context& context, const Arguments& arguments,
                  const std::function<void(Watch&)>& run);

}  // namespace mind::exec
