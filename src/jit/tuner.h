// The autotuner. It only answers a recipe's questions, so whatever it finds or reads from disk is a legal list of
// transforms, and changes no bit.
#pragma once

#include "codegen/opt/choices.h"
#include "jit/context.h"
#include "uop/uop.h"

namespace mind::exec {

/// None while `tune_ms` is 0. Else those that an earlier search has stored, or the best that one finds in that time.
codegen::Answers tuned_answers(const uop::UOp& kernel, device::Device& device, const device::Backend& backend,
                               Context& context);

/// Empties the part in memory.
void forget_tunings();

}  // namespace mind::exec
