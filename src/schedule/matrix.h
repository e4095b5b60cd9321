// Readies products and attention for a matrix unit, whose tiles are best copied from memory in aligned runs.
#pragma once

#include <optional>

#include "uop/target.h"
#include "uop/uop.h"

namespace mind::schedule {

/// Gives the unit each product that may use it and fills a tile: its factors are narrowed, and copied if their layout
/// demands that, and K is split if there are too few tiles.
uop::UOp use_matrix_unit(const uop::UOp& graph, const uop::Target& target);

inline bool is_on_matrix_unit(const uop::UOp& node) {
  return node.is(uop::Op::Contract) && node.as<uop::Precision>().on_matrix_unit;
}

/// The values to store: those under the unit's operands, and those at which an epilogue ends. Some come with the axis
/// to store innermost.
uop::UOpMap<std::optional<int>> tiled_sources(const uop::UOp& graph);
/// Those among them that are made of weights alone, up to a limit on their size.
uop::UOpSet tiled_weights(const uop::UOp& graph, std::vector<int> weights);

/// Of the operand that has the windows of a convolution whose results are pixels.
std::optional<int> image_operand(const uop::UOp& product);

}  // namespace mind::schedule
