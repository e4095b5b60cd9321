// What a product does with its sums.
#pragma once

#include "codegen/matrix/tile_map.h"
#include "codegen/matrix/unit.h"

namespace mind::codegen {

/// Stands for the sum in an epilogue's effects.
inline uop::UOp finished_sum() { return uop::operand(f32, 0); }

class Epilogue {
 public:
  virtual ~Epilogue() = default;
  /// `row` and `column` are those of the first sum.
  virtual void run(const Sums& sums, const uop::UOp& team, const Places& fixed, const Place& row,
                   const Place& column) const = 0;
  /// After a team's last tile.
  virtual void end() const {}
};

/// Each warp passes its sums through workgroup memory, a piece at a time, so that a thread gets neighbours in a row:
/// its loads and stores are then wide, and the code for one piece serves all.
class StagedEpilogue final : public Epilogue {
 public:
  /// `effects` are in terms of the Range `column`, among others. The tiles have this many columns.
  StagedEpilogue(Script& script, const uop::Target& target, uop::UOp effects, const uop::UOp& column, int64_t columns,
                 int64_t teams);

  void run(const Sums& sums, const uop::UOp& team, const Places& fixed, const Place& row,
           const Place& column) const override;

 private:
  uop::UOp address(const uop::UOp& team, const uop::UOp& row, const uop::UOp& column) const;
  void stage(const Sums& sums, const uop::UOp& team, int64_t piece) const;
  /// The runs of one piece, whose first row and column are given.
  void finish(const uop::UOp& team, const Places& fixed, const Place& row, const Place& column, bool whole_runs) const;

  Script& script_;
  uop::UOp effects_;
  /// The columns of a piece, and of those that one thread takes together.
  int64_t width_, run_;
  uop::UOp staging_;
};

/// Each warp leaves its results to the copy engine, which writes them during the next tile's products.
class MappedEpilogue final : public Epilogue {
 public:
  /// Whether the effects are one store of 16-bit floats that the engine can do, and read no more than rows and columns.
  static bool suits(const uop::UOp& effects, const uop::UOp& row, const uop::UOp& column);

  MappedEpilogue(Script& script, const uop::UOp& effects, const uop::UOp& row, const uop::UOp& column,
                 const uop::Tiling& tiling, int64_t teams);

  void run(const Sums& sums, const uop::UOp& team, const Places& fixed, const Place& row,
           const Place& column) const override;
  void end() const override;

 private:
  /// A warp's rows of one strip.
  Tile tile(const uop::UOp& team, int64_t strip) const;

  Script& script_;
  uop::UOp value_;
  uop::Tiling tiling_;
  MappedArray array_;
  uop::UOp words_;
};

}  // namespace mind::codegen
