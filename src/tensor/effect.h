// The door through which collectives enter a graph.
#pragma once

#include <vector>

#include "mind/tensor.h"
#include "support/effect.h"

namespace mind::detail {

/// A number, a tensor that is read, or a copy of one that is changed.
struct EffectArgument {
  Dim number = 0;
  Tensor tensor = {};
  bool is_changed = false;
};

/// Returns the tensors that it changes, without history. Effects on one device happen once each, in the order of these
/// calls, whether or not their results are used: each changes a word of that device's, which is its first slot.
/// Realize the results before anything else is computed, or they would take running it again.
std::vector<Tensor> add_effect(const support::Effect& effect, const Device& device,
                               const std::vector<EffectArgument>& arguments);

}  // namespace mind::detail
