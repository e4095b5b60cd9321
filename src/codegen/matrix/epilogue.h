// What a product does with its sums. Each warp passes them through workgroup memory, a piece at a time, so that a
// thread gets neighbours in a row: its loads and stores are then wide, and the code for one piece serves all.
#pragma once

#include "codegen/matrix/unit.h"

namespace mind::codegen {

/// Stands for the sum in an epilogue's effects.
inline uop::UOp finished_sum() { return uop::operand(f32, 0); }

class Epilogue {
 public:
  /// `effects` are in terms of the Range `column`, among others. The tiles have this many columns.
  Epilogue(Script& script, const uop::Target& target, uop::UOp effects, const uop::UOp& column, int64_t columns,
           int64_t teams);

  /// `row` and `column` are those of the first sum.
  void run(const Sums& sums, const uop::UOp& team, const Places& fixed, const Place& row, const Place& column) const;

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

}  // namespace mind::codegen
