#include "codegen/opt/cpu_tiles.h"

#include <algorithm>
#include <limits>

#include "codegen/opt/recipes.h"

namespace mind::codegen {
namespace {

constexpr int64_t tallest_tile = 16, widest_tile = 8;
constexpr double multiply_latency = 4, level2_bytes_in_a_cycle = 26;
constexpr double cost_of_a_task = 300;
/// Of a task: how late one core finishes, by chance, when all have as many.
constexpr double straggling = 0.08;
constexpr int64_t most_packed_rows = 512;
/// A processor's prefetcher takes about this long a run to pick up a stream, and gains nothing beyond the other.
constexpr int64_t bytes_to_find_a_stream = 2048, longest_run_bytes = 32 << 10;

double real(int64_t number) { return static_cast<double>(number); }

/// In tasks, on the core that finishes last.
double makespan(int64_t tasks, int64_t cores) {
  return real(divide_up(tasks, cores)) + (cores > 1 ? straggling * std::max(1.0, real(tasks) / real(4 * cores)) : 0);
}

}  // namespace

std::vector<RegisterTile> register_tiles(const ProductSize& size, const uop::Target& target,
                                         const std::function<bool(const RegisterTile&)>& allowed) {
  std::vector<RegisterTile> tiles;
  for (int64_t vectors = 1; vectors <= widest_tile; ++vectors) {
    for (int64_t rows = 1; rows <= tallest_tile && (rows + 1) * vectors < target.vector_registers; ++rows) {
      // A core starts two multiply-adds and two loads in a cycle. A long panel comes from further away.
      const double loads = real(rows + vectors), bytes = real(vectors * target.vector_bytes);
      const bool near = rows >= size.rows || bytes * real(size.depth) <= real(target.level1_bytes) / 2;
      const double busiest =
          std::max({real(rows * vectors) / 2, loads / 2, near ? 0 : bytes / level2_bytes_in_a_cycle});
      const double step = std::max(busiest, multiply_latency) + 0.12 * loads + 0.1 * real(vectors) + 0.2;
      const double count = real(divide_up(size.rows, rows)) * real(divide_up(size.columns, vectors * size.lanes));
      if (const RegisterTile tile{rows, vectors, step * count}; allowed(tile)) tiles.push_back(tile);
    }
  }
  std::ranges::sort(tiles, {}, &RegisterTile::cycles);
  return tiles;
}

TaskSize best_task(const ProductSize& size, const RegisterTile& tile, const TaskCosts& costs,
                   const uop::Target& target) {
  const int64_t width = tile.vectors * size.lanes, cores = target.processors;
  const int64_t row_tiles = divide_up(size.rows, tile.rows), panels = divide_up(size.columns, width);
  const double tile_step = tile.cycles / real(row_tiles) / real(panels);
  const int64_t most_sums = costs.keeps_sums ? target.level2_bytes / size.element_bytes : size.rows * size.columns;

  TaskSize best{tile.rows, width};
  double least = std::numeric_limits<double>::infinity();
  const int64_t fewest_across =
      costs.keeps_sums ? divide_up(size.columns, std::max<int64_t>(costs.block_columns, 1024)) : 1;
  for (int64_t across = fewest_across; across <= std::min(panels, fewest_across + 4 * cores); ++across) {
    const int64_t columns = divide_up(panels, across) * width, blocks = divide_up(columns, costs.block_columns);
    int64_t most_rows = costs.keeps_sums ? most_sums / columns / (size.depth > 1024 ? 1 : 4) : size.rows;
    if (costs.packs_rows) most_rows = std::min(most_rows, most_packed_rows + tile.rows);
    const int64_t fewest_down = divide_up(size.rows, std::max(most_rows, tile.rows));
    for (int64_t down = fewest_down; down <= std::min(row_tiles, fewest_down + 4 * cores); ++down) {
      const int64_t rows = divide_up(row_tiles, down) * tile.rows;
      const double step = tile_step * real(rows / tile.rows) * real(columns / width) + costs.column * real(columns) +
                          costs.row * real(rows * (costs.packs_rows ? 1 : blocks));
      const int64_t tasks = size.batch * divide_up(size.rows, rows) * divide_up(size.columns, columns);
      const double time = makespan(tasks, cores) * (step * real(size.depth) + cost_of_a_task);
      if (time < least) least = time, best = {rows, columns};
    }
  }
  return best;
}

int64_t best_run(const ProductSize& size, int64_t row_bytes, const uop::Target& target) {
  int64_t best = 1;
  double least = std::numeric_limits<double>::infinity();
  for (int64_t run = 1; run * size.lanes <= size.columns && (run - 1) * row_bytes < longest_run_bytes; ++run) {
    const int64_t tasks = size.batch * divide_up(size.columns, run * size.lanes);
    const double time = makespan(tasks, target.processors) * real(run * row_bytes + bytes_to_find_a_stream);
    if (time < least) least = time, best = run;
  }
  return best;
}

}  // namespace mind::codegen
