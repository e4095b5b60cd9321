// The sizes of a product's pieces on a CPU, from a model of its registers, caches and cores. Costs are in cycles.
#pragma once

#include <functional>

#include "uop/target.h"

namespace mind::codegen {

/// "Columns" is the side that lies in vectors; "rows" is the side whose elements are broadcast.
struct ProductSize {
  int64_t batch, rows, columns, depth;
  int lanes, element_bytes;
};

struct RegisterTile {
  int64_t rows = 1, vectors = 1;
  double cycles = 0;  // for one step of K over the whole matrix
};

/// The tiles that fit the registers and pass the test, the fastest first. The test must pass one.
std::vector<RegisterTile> register_tiles(const ProductSize& size, const uop::Target& target,
                                         const std::function<bool(const RegisterTile&)>& allowed);

/// What a task does besides multiplying.
struct TaskCosts {
  /// For each element of a factor, to bring it into the task's caches and perhaps pack it.
  double column, row;
  /// Whether rows are paid for once, and not for each block of panels.
  bool packs_rows;
  /// Whether the task's sums must fit in scratch.
  bool keeps_sums;
  int64_t block_columns;
};

struct TaskSize {
  int64_t rows, columns;
};

/// Tasks are as large as the caches allow, unless smaller ones share out better among the cores.
TaskSize best_task(const ProductSize& size, const RegisterTile& tile, const TaskCosts& costs,
                   const uop::Target& target);

/// For a transposed factor that is read once: how many of its rows each lane reads in a run.
int64_t best_run(const ProductSize& size, int64_t row_bytes, const uop::Target& target);

}  // namespace mind::codegen
