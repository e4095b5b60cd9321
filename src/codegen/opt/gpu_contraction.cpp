// A product on a GPU. A workgroup of 16 x 16 threads makes one tile of the result. It stages a slab of each factor in
// workgroup memory while it multiplies the slab before, and each thread keeps up to 8 x 8 sums in registers.
#include <algorithm>

#include "codegen/opt/analysis.h"
#include "codegen/opt/gpu_teams.h"
#include "codegen/opt/recipes.h"
#include "uop/loops.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t side = 16;
constexpr int64_t slab_bytes = 64;

/// Sums for each thread, down and across. Large tiles load less for each multiply; small ones fill more processors.
std::array<int64_t, 2> best_thread_tile(int64_t batch, int64_t rows, int64_t columns, int64_t most, int processors) {
  std::array<int64_t, 2> best{};
  int64_t least = 0;
  for (int64_t down = 1; down <= most; down *= 2) {
    for (int64_t across = 1; across <= most; across *= 2) {
      const int64_t tiles = batch * divide_up(rows, down * side) * divide_up(columns, across * side);
      const int64_t cost = divide_up(tiles, processors) * (down * across + down + across + 4);
      if (least == 0 || cost < least) least = cost, best = {down, across};
    }
  }
  return best;
}

/// Each slab costs a barrier and a wait for memory. A small tile has too little arithmetic to hide those, and beside
/// the largest there is no room for another workgroup that would.
int64_t best_slab_bytes(const Transformer& transformer, int depth, int64_t sums, int64_t most_sums) {
  const bool plain =
      is_small_kernel(transformer.kernel()) && find_divisions(find_product(transformer.kernel())).empty();
  int64_t bytes = !plain ? slab_bytes : sums <= 4 ? 4 * slab_bytes : sums == most_sums ? 2 * slab_bytes : slab_bytes;
  while (bytes > slab_bytes && bytes >= 2 * transformer.extent(depth) * size_of(f32)) bytes /= 2;
  return bytes;
}

/// Deals the tile to the threads, in runs that a single access can move. A subgroup takes 4 x 8 of them, and the digits
/// of their rows and columns alternate: workgroup memory serves twice as many threads at once where neighbours read
/// alike.
void deal(Transformer& transformer, int row, int64_t row_run, int column, int64_t column_run) {
  const Axes runs{transformer.split(row, row_run), transformer.split(column, column_run)};
  const int down = transformer.split(row, side), across = transformer.split(column, side);
  const Axes low{transformer.split(down, 2), transformer.split(across, 2)};
  const Axes middle{transformer.split(down, 2), transformer.split(across, 4)};
  const Axes threads = concatenated({{down, across}, middle, low});
  const Axes own{row, runs[0], column, runs[1]};
  transformer.apply(Reorder{concatenated({threads, own})});
  transformer.bind(transformer.merge(threads), Mode::thread_x);
  for (const int axis : own) transformer.bind(axis, Mode::unrolled);
}

/// All threads copy a slab together, with neighbours on neighbouring addresses.
void stage_slab(Transformer& transformer, int factor, int depth, int axis, int64_t run) {
  const UOp value = find_product(transformer.kernel())[factor];
  const bool along_depth = access_cost(value, Op::Load, transformer.range(depth), 4) <
                           access_cost(value, Op::Load, transformer.range(axis), 4);
  auto copy = transformer.attempt(StageFactor{factor, {depth, axis}, Space::workgroup, run, 2});
  if (!copy) return;
  if (along_depth) std::ranges::reverse(*copy);
  transformer.apply(Reorder{*copy});
  const int element = transformer.merge(*copy);
  const int64_t each = std::clamp<int64_t>(transformer.extent(element) / (side * side), 1, run);
  transformer.bind(transformer.split(element, each), Mode::unrolled);
  transformer.bind(transformer.split(element, side * side), Mode::thread_x);
  transformer.bind(element, Mode::unrolled);
}

}  // namespace

void gpu_contraction(Transformer& transformer, const Target& target) {
  const ContractionAxes axes = contraction_axes(transformer.kernel());
  if (axes.own[0].empty() || axes.own[1].empty()) return gpu_loops(transformer, target);  // nothing to share
  // Neighbouring threads take the side that is innermost in the result.
  const int wide = axes.own[0].back() > axes.own[1].back() ? 0 : 1;
  transformer.apply(Reorder{concatenated({axes.batch, axes.own.at(1 - wide), axes.own.at(wide)})});
  const int rows = transformer.merge(axes.own.at(1 - wide)), columns = transformer.merge(axes.own.at(wide));

  const int bytes = std::max(size_of(find_product(transformer.kernel()).dtype()), 4);
  const int64_t run = target.access_bytes / bytes;
  const auto usual = best_thread_tile(transformer.extent(axes.batch), transformer.extent(rows),
                                      transformer.extent(columns), 2 * run, target.processors);
  std::vector<int64_t> sides;
  for (int64_t sums = 1; sums <= 2 * run; sums *= 2) sides.push_back(sums);
  const int64_t down = transformer.choose("sums_down", usual[0], sides);
  const int64_t across = transformer.choose("sums_across", usual[1], sides);
  const int row = transformer.split(rows, down * side), column = transformer.split(columns, across * side);
  // Each factor has two slabs, with padding.
  const int64_t deepest = target.workgroup_bytes / (2 * ((down + across) * side + 2 * run) * bytes);
  std::vector<int64_t> depths{slab_bytes / bytes / 2};
  while (depths.back() * 2 <= std::min(deepest, 4 * slab_bytes / bytes)) depths.push_back(depths.back() * 2);
  const int64_t usual_depth = best_slab_bytes(transformer, axes.depth, down * across, 4 * run * run) / bytes;
  const int depth =
      transformer.split(axes.depth, transformer.choose("slab_depth", std::min(usual_depth, depths.back()), depths));
  const Axes tiles = concatenated({axes.batch, {rows, columns}});
  transformer.apply(Reorder{concatenated({tiles, {row, column}})});
  transformer.bind(transformer.merge(tiles), Mode::shard);

  stage_slab(transformer, 1 - wide, depth, row, run);
  stage_slab(transformer, wide, depth, column, run);
  deal(transformer, row, std::min(down, run), column, std::min(across, run));
  transformer.bind(depth, Mode::unrolled);
}

}  // namespace mind::codegen
