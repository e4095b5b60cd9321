// A product on a GPU. A workgroup of 16 x 16 threads makes one tile of the result. It stages a slab of each factor in
// workgroup memory while it multiplies the slab before, and each thread keeps up to 8 x 8 sums in registers.
#include <algorithm>

#include "codegen/opt/analysis.h"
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

/// Deals the iterations of `axis` to the threads of one direction, in runs that a single access can move.
void deal(Transformer& transformer, int axis, int64_t run, Mode direction) {
  transformer.bind(transformer.split(axis, run), Mode::unrolled);
  transformer.bind(transformer.split(axis, side), direction);
  transformer.bind(axis, Mode::unrolled);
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
  const int thread = transformer.split(element, side * side);
  transformer.bind(transformer.split(thread, side), Mode::thread_x);
  transformer.bind(thread, Mode::thread_y);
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
  const int depth = transformer.split(
      axes.depth, transformer.choose("slab_depth", std::min(slab_bytes / bytes, depths.back()), depths));
  const Axes tiles = concatenated({axes.batch, {rows, columns}});
  transformer.apply(Reorder{concatenated({tiles, {row, column}})});
  transformer.bind(transformer.merge(tiles), Mode::shard);

  stage_slab(transformer, 1 - wide, depth, row, run);
  stage_slab(transformer, wide, depth, column, run);
  deal(transformer, row, std::min(down, run), Mode::thread_y);
  deal(transformer, column, std::min(across, run), Mode::thread_x);
  transformer.bind(depth, Mode::unrolled);
}

}  // namespace mind::codegen
