// What comparisons of indices say about other indices.
#pragma once

#include <optional>

#include "uop/polynomial.h"

namespace mind::schedule {

/// The conjuncts of a condition that compare indices, and that depend on a loop.
uop::UOps comparisons_in(const uop::UOp& condition);

/// A polynomial that is at least `x` wherever the comparison holds, and is free of the comparison's leading counter.
std::optional<uop::Polynomial> bound_given(const uop::Polynomial& x, const uop::UOp& comparison);

/// Whether `x` is below zero wherever the condition holds.
bool is_negative_given(uop::Polynomial x, const uop::UOp& condition);

}  // namespace mind::schedule
