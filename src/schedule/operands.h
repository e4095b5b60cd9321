// Stores the operands of products in the form that a CPU multiplies fastest. No value changes.
#pragma once

#include "schedule/schedule.h"

namespace mind::schedule {

struct Packing {
  uop::UOp graph;
  /// The nodes that hold weights, cut into the panels that a product reads.
  uop::UOpSet panels;
};

Packing pack_weights(const uop::UOp& graph, std::vector<int> weights, const uop::Target& target);

/// The images that convolutions read in place, with their padding; for each, the axis that should be innermost.
uop::UOpMap<std::optional<int>> images_to_store(const uop::UOp& graph, const uop::Target& target);

/// For a product of windows with enough filters to fill a vector, the operand that holds the windows.
std::optional<int> windowed_operand(const uop::UOp& product, const uop::Target& target);

}  // namespace mind::schedule
