// What the scheduler and the code generator both know of products on a matrix unit: the tiles, and their cost.
#pragma once

#include <vector>

#include "uop/target.h"

namespace mind::uop {

/// What a thread copies at once, and the width of a tile's panels. A product takes one line of K at a time.
inline constexpr int64_t run_bytes = 16, line_bytes = 128;
/// The rows that a team of four warps multiplies at once.
inline constexpr int64_t strip_rows = 64;

/// Each of two teams has the sums of `strips` strips of `columns`.
struct Tiling {
  int64_t strips, columns;
  /// Whether they take turns with a tile each, or work on one together.
  bool alternates;

  int64_t rows() const { return strips * strip_rows * (alternates ? 1 : 2); }
};

struct ProductSize {
  int64_t batch, rows, columns, depth;
  int element_bytes;
  /// Instructions for each element of the result.
  double epilogue;
  /// Whether the result is of a kind for `stores_whole`.
  bool is_plain = false;
};

/// Those that the target's registers and memory hold.
std::vector<Tiling> tilings(const Target& target);
/// The columns of sums that an epilogue passes through workgroup memory at a time.
int64_t staged_columns(int64_t columns, const Target& target);
/// How many lines of K the rest of that memory holds, beside the epilogue's `staged_bytes`.
int64_t slots_for(const Tiling& tiling, int64_t staged_bytes, const Target& target);
/// Whether a copy engine should take both teams' results, of 16 bits each, while they go on with the next tiles. With
/// many `lines` of K, the memory is better spent on slots.
bool stores_whole(const Tiling& tiling, int64_t lines, const Target& target);

double estimated_cycles(const ProductSize& size, const Tiling& tiling, const Target& target);

int64_t largest_divisor(int64_t number, int64_t most);

}  // namespace mind::uop
