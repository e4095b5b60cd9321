// Stores the operands of products in the form that a CPU multiplies fastest. No value changes.
#pragma once

#include "schedule/schedule.h"

namespace mind::schedule {

/// A larger model is not held twice. Its products are long enough to hide their packing, or too skinny to need it.
inline constexpr double most_packed_bytes = 256 << 20;

/// The outermost Window under an operand, if it has one; the innermost under that; and how many windows there are.
const uop::UOp& windows_of(const uop::UOp& operand);
const uop::UOp& first_window(const uop::UOp& windows);
uop::UOp positions_of(const uop::UOp& windows);

/// Whether it multiplies stacked tiles by filters that are transformed from nine taps.
bool is_winograd_product(const uop::UOp& product);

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
