// A product as a CPU sees it, once one factor is chosen for the vectors: its axes, and how its factors lie in memory.
#pragma once

#include "codegen/opt/cpu_tiles.h"
#include "codegen/opt/transform.h"

namespace mind::codegen {

/// One side of the product. Its axis is `block` until it is split.
struct Side {
  int factor;
  int block, inner = -1, tile = -1, unrolled = -1, lane = -1;
};

enum class Rows : uint8_t {
  in_place,
  along_depth,  ///< computed, from memory that is contiguous along K
  across_depth,
};

enum class Columns : uint8_t {
  in_panels,   ///< memory already looks as packing would leave it
  in_rows,     ///< each step of K reads a run of memory
  transposed,  ///< each column does
  scattered,
};

/// How the columns' factor gets to the registers.
enum class Reading : uint8_t {
  packed,
  in_place,
  streamed,  ///< once, in the order in which it lies, as all the rows fit one tile
};

struct CpuProduct {
  /// `wide` is the factor whose axes go into vectors.
  CpuProduct(Transformer given, const uop::Target& target, int wide);

  uop::UOp factor(const Side& side) const;
  /// Estimated cycles.
  double cost() const;
  TaskCosts costs() const;

  Transformer transformer;
  Axes batch;
  int chunk, depth;
  Side rows, columns;
  ProductSize size;
  Rows rows_lie;
  Columns columns_lie;
  Reading reading;
  /// Whether the results are contiguous along the rows, and so must be transposed.
  bool stores_across;
  RegisterTile tile;

 private:
  void merge_sides(int wide);
  double load_cost(const Side& side, int axis) const;
  double store_cost(const Side& side) const;
  std::vector<int64_t> periods(const Side& side, int axis) const;
  Rows classify_rows() const;
  Columns classify_columns() const;
  Reading choose_reading(const uop::Target& target) const;
  bool suits(const RegisterTile& candidate) const;

  std::vector<int64_t> row_periods_, column_periods_;
};

}  // namespace mind::codegen
