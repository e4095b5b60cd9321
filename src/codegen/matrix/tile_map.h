// Recognises an array that a copy engine can cut tiles from.
#pragma once

#include "codegen/matrix/tile.h"

namespace mind::codegen {

struct MappedArray {
  uop::UOp map;
  /// A Tuple in terms of the Ranges. The first moves with `inner`, and the second with `outer`.
  uop::UOp coordinates;
};

/// For tiles that begin at multiples of their extents. What lies past the ends of the two Ranges arrives as zeros.
std::optional<MappedArray> map_tiles(const uop::UOp& load, const uop::UOp& outer, const uop::UOp& inner,
                                     const Tile& tile);

}  // namespace mind::codegen
