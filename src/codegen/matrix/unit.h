// Products of tiles by one team, with the sums in its registers. Both kinds of matrix unit lay those out alike.
#pragma once

#include "codegen/matrix/script.h"
#include "codegen/matrix/tile.h"

namespace mind::codegen {

/// Of `strips` times 64 rows. A warp has 16 rows of each strip. In each 8 columns of those, a thread has two neighbours
/// in one row, and then the two that are 8 rows below.
struct Sums {
  Sums(Script& script, int64_t strip_count, int64_t column_count);

  int64_t in_a_strip() const { return columns / 2; }
  int64_t count() const { return strips * in_a_strip(); }
  /// Where the thread's sum with this number lies. Within its warp's rows of a strip, and then among all.
  uop::UOp row_in_warp(int64_t sum) const { return floor_div(lane, 4) + sum / 2 % 2 * 8; }
  uop::UOp row(int64_t sum) const { return sum / in_a_strip() * uop::strip_rows + warp * 16 + row_in_warp(sum); }
  uop::UOp column(int64_t sum) const { return sum % in_a_strip() / 4 * 8 + lane % 4 * 2 + sum % 2; }

  int64_t strips, columns;
  uop::UOp registers, warp, lane;
};

/// A tile as one side of a product, from its row or column `first` on.
struct Factor {
  Tile tile;
  /// Whether the tile's rows are steps of K.
  bool across = false;
  uop::UOp first = uop::index(0);
};

class MatrixUnit {
 public:
  MatrixUnit(Script& script, const uop::Target& target);

  /// Whether products go on after `multiply`, and so still read their tiles.
  bool is_asynchronous() const { return by_groups_; }

  void clear(const Sums& sums);
  /// Over the first `depth` of K. Unless it `adds`, it replaces the sums.
  void multiply(const Sums& sums, const Factor& a, const Factor& b, int64_t depth, bool adds = true);
  /// `a` is in registers: one strip of sums, in words of two.
  void multiply(const Sums& sums, const uop::UOp& a, const Factor& b, int64_t depth);
  /// For all but the last `pending` calls of `multiply`. Their registers are off limits until then.
  void await(const std::vector<Sums>& finished, int64_t pending = 0);

 private:
  using Fragments = std::function<uop::UOp(int64_t strip, int64_t k)>;

  uop::UOp descriptor(const Factor& factor, int64_t offset, int64_t k) const;
  void multiply_as_group(const Sums& sums, const Fragments& a, bool a_across, const Factor& b, int64_t depth,
                         bool adds);

  /// The registers of 16 rows or columns from `offset` on, for one step of K.
  uop::UOp fragments(const Factor& factor, bool is_left, const uop::UOp& offset, int64_t k);
  void multiply_as_warps(const Sums& sums, const Fragments& a, const Factor& b, int64_t depth);

  Script& script_;
  bool by_groups_;
};

}  // namespace mind::codegen
