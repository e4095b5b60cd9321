// How one team fills a tile: by the copy engine if it can, else by asynchronous copies of runs, else by computing.
#pragma once

#include "codegen/matrix/script.h"
#include "codegen/matrix/tile_map.h"

namespace mind::codegen {

/// Where a tile comes from.
struct Origin {
  /// Of the Ranges that don't move within it.
  Places fixed;
  /// Of its first element.
  uop::UOp outer, inner;
};

class TileCopy {
 public:
  enum Way : uint8_t { mapped, asynchronous, computed };

  /// `value` is in terms of the Ranges `outer` and `inner`, among others. Rows from `limit` on are zeros.
  TileCopy(uop::UOp value, uop::UOp outer, uop::UOp inner, const Tile& shape, const uop::Target& target,
           uop::UOp limit = {});

  Way way() const { return way_; }
  const Tile& shape() const { return shape_; }

  /// By one thread, if it is mapped. Only then does it use the barrier.
  void start(Script& script, const Tile& tile, const Origin& origin, const uop::UOps& barrier) const;

 private:
  /// The run that this thread moves in one of the team's turns over the tile.
  struct Share {
    uop::UOp address;
    Place row, column;
  };
  int64_t turns() const { return shape_.elements() / shape_.run() / team_threads; }
  Share share(const Script& script, const Tile& tile, const Origin& origin, const uop::UOp& turn) const;

  void copy_panels(Script& script, const Tile& tile, const Origin& origin, const uop::UOps& barrier) const;
  void copy_runs(Script& script, const Tile& tile, const Origin& origin) const;
  void compute_runs(Script& script, const Tile& tile, const Origin& origin) const;

  uop::UOp value_, outer_, inner_, limit_;
  Tile shape_;
  /// A warpgroup reads tiles as they lie, and would cut the low bits off.
  bool rounds_;
  std::optional<MappedArray> array_;
  Way way_ = computed;
};

}  // namespace mind::codegen
