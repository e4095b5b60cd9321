// Elementwise work and reductions on a CPU: merge the loops, vectorise the axis that is contiguous, shard the
// outermost. Reductions along rows, reductions down columns and transpositions each arrange that in their own way.
#include <algorithm>
#include <bit>

#include "codegen/opt/analysis.h"
#include "codegen/opt/recipes.h"
#include "uop/loops.h"
#include "uop/order.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// Enough independent accumulators to hide an addition's latency.
constexpr int64_t accumulators = 4;
constexpr int64_t longest_unrolled_tree = 16;
constexpr int64_t vectors_across = 8;
constexpr int64_t rows_side_by_side = 4;
/// A larger kernel is bound by arithmetic, and copies of it only cost compile time.
constexpr size_t most_nodes_copied = 64;
/// Fewer neighbours than this are not transposed in registers.
constexpr int64_t least_transposed = 4;
/// A block of a transposition, in elements along the memory that it reads and along the memory that it writes.
constexpr int64_t block_along_loads = 256, block_along_stores = 64;

bool is_small(const Transformer& transformer) {
  return topological_order(transformer.kernel()).size() <= most_nodes_copied;
}

/// The ordered loop that feeds each lane of a tree, if the reduction is longer than one round.
UOp chain_of(const UOp& tree) { return tree[2][0].is(Op::Get) && depends_on(tree[2], tree[0]) ? tree[2][0][0] : UOp(); }

void peel_chain(Transformer& transformer, const UOp& tree) {
  if (const UOp chain = chain_of(tree)) transformer.attempt(Bind{axis_of(chain).id, Mode::peeled});
}

/// A row at a time, with the reduction's lanes in vectors.
void vectorize_lanes(Transformer& transformer, const UOp& tree, int lanes) {
  const int axis = axis_of(tree).id;
  if (transformer.extent(axis) > lanes) {
    transformer.bind(transformer.split(axis, lanes), Mode::vector);
    transformer.bind(axis, Mode::unrolled);
  } else {
    transformer.bind(axis, Mode::vector);
  }
  peel_chain(transformer, tree);
}

/// Many rows at a time: the lanes are visited `together` at once.
void unroll_lanes(Transformer& transformer, const UOp& tree, int64_t together) {
  const int axis = axis_of(tree).id;
  const bool whole = transformer.extent(axis) <= longest_unrolled_tree;
  if (!whole && together > 1) transformer.split(axis, reduce_lanes / together);
  if (whole || together > 1) transformer.bind(axis, Mode::unrolled);
  peel_chain(transformer, tree);
}

/// If the vector's loads go across memory, the loop that goes along it. Else null.
UOp contiguous_loop(const Transformer& transformer, int vector_axis) {
  const UOp& kernel = transformer.kernel();
  const UOp lane = transformer.range(vector_axis);
  if (!lane || !find_all(kernel, Op::Tree).empty()) return {};
  for (const UOp& load : find_all(kernel, Op::Load)) {
    if (!find_divisions(load).empty() || Polynomial(load[1]).coefficient(lane) < least_transposed) continue;
    for (const UOp& loop : binders_of(kernel)) {
      if (Polynomial(load[1]).coefficient(loop[0]) == 1 && extent_of(loop[0]).bounds().max >= least_transposed)
        return loop;
    }
  }
  return {};
}

bool lanes_are_cheaper(const Transformer& transformer, const UOps& trees, const Axes& rows, int lanes) {
  if (trees.empty() || rows.empty()) return !trees.empty();
  double along_lanes = 0, along_rows = 0;
  for (const UOp& tree : trees) {
    // A short row pays for a whole butterfly.
    const bool one_round = !chain_of(tree);
    along_lanes += access_cost(tree, Op::Load, tree[0], lanes) +
                   (one_round ? 8.0 / static_cast<double>(extent_of(tree[0]).bounds().max) : 0);
    along_rows += access_cost(tree, Op::Load, transformer.range(rows.back()), lanes);
  }
  return along_lanes < along_rows;
}

/// Merges outward until the last axis can fill most of a vector.
void widen_last(Transformer& transformer, Axes& axes, int lanes) {
  while (axes.size() > 1 && transformer.extent(axes.back()) * 2 <= lanes &&
         transformer.attempt(Merge{axes[axes.size() - 2], axes.back()})) {
    axes.pop_back();
  }
}

/// Shards the outermost of `axes`, merging or splitting to get enough pieces. `vector_axis` must stay a loop of its
/// own; returns what it is called afterwards.
int shard(Transformer& transformer, const Axes& axes, int vector_axis, int64_t width, const Target& target) {
  const double work = count_work(transformer.kernel());
  if (axes.empty() || work < 2 * least_shard_work) return vector_axis;
  const int64_t wanted = 16 * int64_t{target.processors};
  const int outer = axes[0];
  for (size_t next = 1; next < axes.size() && axes[next] != vector_axis && transformer.extent(outer) < wanted; ++next) {
    if (!transformer.attempt(Merge{outer, axes[next]})) break;
  }
  const bool crowded = axes.size() > 1 && transformer.extent(outer) * 4 < wanted;
  if (vector_axis >= 0 && (vector_axis == outer || crowded)) {
    const auto pieces = std::min(static_cast<int64_t>(work / least_shard_work), 4 * wanted);
    const int64_t size = divide_up(transformer.extent(vector_axis), pieces * width) * width;
    const int blocks = std::exchange(vector_axis, transformer.split(vector_axis, size, Tail::clamp));
    if (blocks != outer) transformer.attempt(Merge{outer, blocks});
  }
  transformer.attempt(Bind{outer, Mode::shard});
  return vector_axis;
}

void vectorize_tile(Transformer& transformer, int tile, int lanes) {
  transformer.bind(transformer.split(tile, lanes), Mode::vector);
  transformer.bind(tile, Mode::unrolled);
}

/// Shards `outer`, and runs `axis` in vectors, `width` elements at a time. Returns the loop over those.
int shard_and_vectorize(Transformer& transformer, const Axes& outer, int axis, int64_t width, int lanes,
                        const Target& target) {
  axis = shard(transformer, outer, axis, width, target);
  vectorize_tile(transformer, transformer.split(axis, width, Tail::peel), lanes);
  return axis;
}

/// The loops inside an axis that counts blocks.
struct Blocked {
  int tiles, within;
};

/// A last tile that is shifted inward needs no masks, and no copy of the code.
Blocked cut_twice(Transformer& transformer, int axis, int64_t tile, int64_t block) {
  if (const auto within = transformer.attempt(Split{axis, tile, Tail::shift})) {
    return {transformer.split(axis, block / tile, Tail::clamp), within->front()};
  }
  const int tiles = transformer.split(axis, block, Tail::clamp);
  return {tiles, transformer.split(tiles, tile, Tail::peel)};
}

/// Loads go along `across`, and stores along the last of `axes`. A tile is transposed in registers and uses whole lines
/// on both sides. Within a block, a line that two tiles share is still in the cache.
void transpose_in_blocks(Transformer& transformer, Axes axes, int across, int lanes, const Target& target) {
  const bool small = is_small(transformer);
  const int64_t steps = std::min(small ? cache_line : 4, transformer.extent(across));
  const int64_t width = small ? std::max<int64_t>(cache_line, lanes) : lanes;
  const Blocked loads = cut_twice(transformer, across, steps, block_along_loads);
  const Blocked stores = cut_twice(transformer, axes.back(), width, block_along_stores);
  transformer.attempt(Reorder{concatenated({axes, {stores.tiles, loads.tiles, loads.within, stores.within}})});
  transformer.attempt(Bind{loads.within, Mode::unrolled});
  vectorize_tile(transformer, stores.within, lanes);
  std::erase_if(axes, [&](int axis) { return !transformer.range(axis); });
  shard(transformer, axes, -1, 1, target);
}

/// Maps, scans, and the reductions down columns that are short or have a large kernel.
void map_elements(Transformer& transformer, const Axes& axes, int lanes, const Target& target) {
  const int last = axes.empty() ? -1 : axes.back();
  const UOp loop = contiguous_loop(transformer, last);
  if (loop && std::ranges::count(axes, axis_of(loop).id) > 0) {
    return transpose_in_blocks(transformer, axes, axis_of(loop).id, lanes, target);
  }
  if (loop && extent_of(loop[0]).bounds().max >= lanes) {
    const int steps = transformer.split(axis_of(loop).id, is_small(transformer) ? cache_line : 4, Tail::peel);
    transformer.bind(steps, Mode::unrolled);
  }
  shard_and_vectorize(transformer, axes, last, lanes, lanes, target);
  for (const UOp& tree : innermost_trees(transformer.kernel())) unroll_lanes(transformer, tree, accumulators);
}

/// Each step down jumps in memory, so it should bring several cache lines: as many as leave each core an equal share.
int64_t vectors_side_by_side(const Transformer& transformer, const Axes& rows, int lanes, const Target& target) {
  const int64_t vectors = divide_up(transformer.extent(rows.back()), lanes);
  const int64_t others = transformer.extent({rows.begin(), rows.end() - 1});
  const double worthwhile = count_work(transformer.kernel()) / least_shard_work;
  const auto cores = static_cast<int64_t>(std::clamp<double>(worthwhile, 1, target.processors));
  int64_t tiles = divide_up(vectors, vectors_across);
  if (tiles * others < 4 * cores) tiles = divide_up(divide_up(tiles * others, cores) * cores, others);
  return divide_up(vectors, tiles);
}

void reduce_down_columns(Transformer& transformer, const Axes& rows, int lanes, const Target& target) {
  const int64_t vectors = vectors_side_by_side(transformer, rows, lanes, target);
  if (const auto tile = transformer.attempt(Split{rows.back(), vectors * lanes, Tail::shift})) {
    vectorize_tile(transformer, tile->front(), lanes);
    shard(transformer, rows, -1, 1, target);
  } else {
    shard_and_vectorize(transformer, rows, rows.back(), vectors * lanes, lanes, target);
  }
  const int64_t sums = std::min<int64_t>(target.vector_registers / 2, longest_unrolled_tree);
  const auto together = static_cast<int64_t>(std::bit_floor<uint64_t>(sums / vectors));
  for (const UOp& tree : innermost_trees(transformer.kernel())) unroll_lanes(transformer, tree, together);
}

/// Of the arrays that the kernel runs through along an axis.
int64_t bytes_along(const Transformer& transformer, int axis) {
  UOpSet seen;
  int64_t bytes = 0;
  for (const UOp& node : topological_order(transformer.kernel())) {
    const bool moves = (node.is(Op::Load) || node.is(Op::Store)) && node[0].is(Op::Buffer) && node[1].axes()[axis];
    if (moves && seen.insert(node[0]).second) bytes += node[0][0].bounds().max * size_of(node[0].dtype());
  }
  return bytes;
}

bool exceeds_caches(int64_t bytes, const Target& target) { return bytes > target.level2_bytes * target.processors; }

/// For a small kernel with one result for each row. Memory delivers several streams faster than one. Masks cost
/// too, and of a long row that was cut into blocks only the last needs them.
void group_rows(Transformer& transformer, int row, const Target& target) {
  const int64_t count = transformer.extent(row), shards = 4 * int64_t{target.processors};
  const auto tests_row = [&](const UOp& load) { return load[2].axes()[row]; };
  const bool masked = std::ranges::any_of(find_all(transformer.kernel(), Op::Load), tests_row);
  if (count >= 4 * rows_side_by_side * shards && exceeds_caches(bytes_along(transformer, row), target)) {
    if (const auto group = transformer.attempt(Split{row, rows_side_by_side, masked ? Tail::mask : Tail::shift})) {
      transformer.attempt(Bind{group->front(), Mode::unrolled});
    }
  }
  if (masked && count > shards) {
    transformer.bind(transformer.split(row, divide_up(transformer.extent(row), shards), Tail::clamp), Mode::peeled);
  }
}

/// The loops that compute, once, what several passes over a row would each compute.
Axes stage_rows(Transformer& transformer, int column, const Target& target) {
  Axes fills;
  const int64_t bytes = transformer.extent(column) * int64_t{sizeof(float)};
  for (int64_t room = target.level2_bytes / 2; room >= bytes; room -= bytes) {
    const auto made = transformer.attempt(StageRow{column});
    if (!made) break;
    fills.push_back(made->front());
  }
  return fills;
}

/// The first pass over a row would wait for memory, and the others leave it idle. So one of those fetches the next row.
void fetch_next_row(Transformer& transformer, Axes rows, const Axes& passes, const Target& target) {
  std::erase_if(rows, [&](int axis) { return !transformer.range(axis); });  // Sharding has merged them.
  if (rows.empty() || !transformer.range(passes.front())) return;
  const int64_t bytes = bytes_along(transformer, rows.back());
  const bool pays = exceeds_caches(bytes, target) && 2 * bytes / transformer.extent(rows) <= target.level2_bytes;
  if (transformer.choose("prefetch", pays ? 1 : 0, {0, 1}) == 0) return;
  for (const int pass : passes) transformer.attempt(PrefetchRow{rows.back(), pass, passes.front()});
}

void reduce_along_rows(Transformer& transformer, const Axes& rows, const Axes& columns, int lanes,
                       const Target& target) {
  const bool small = is_small(transformer);
  if (small && columns.empty() && !rows.empty()) group_rows(transformer, rows.back(), target);
  const int column = columns.empty() ? -1 : columns.back();
  Axes passes = stage_rows(transformer, column, target);
  const int64_t width = small || !passes.empty() ? std::max<int64_t>(cache_line, lanes) : lanes;
  for (const int pass : passes) vectorize_tile(transformer, transformer.split(pass, width, Tail::peel), lanes);
  passes.push_back(shard_and_vectorize(transformer, rows.empty() ? columns : rows, column, width, lanes, target));
  for (const UOp& tree : innermost_trees(transformer.kernel())) vectorize_lanes(transformer, tree, lanes);
  fetch_next_row(transformer, rows, passes, target);
}

}  // namespace

int vector_lanes(const UOp& kernel, const Target& target) {
  const auto is_wide = [](const UOp& node) { return node.dtype() == f64 && node.axes().any(); };
  return std::max(target.vector_bytes / (std::ranges::any_of(topological_order(kernel), is_wide) ? 8 : 4), 1);
}

void cpu_loops(Transformer& transformer, const Target& target) {
  const int lanes = vector_lanes(transformer.kernel(), target);
  auto [rows, columns] = rows_and_columns(transformer.kernel());
  rows = merge_contiguous(transformer, rows);
  columns = merge_contiguous(transformer, columns);

  const UOps trees = innermost_trees(transformer.kernel());
  if (lanes_are_cheaper(transformer, trees, rows, lanes)) {
    widen_last(transformer, columns, lanes);
    return reduce_along_rows(transformer, rows, columns, lanes, target);
  }
  Axes& axes = rows.empty() ? columns : rows;
  widen_last(transformer, axes, lanes);
  if (is_small(transformer) && std::ranges::any_of(trees, [](const UOp& tree) { return bool(chain_of(tree)); })) {
    return reduce_down_columns(transformer, axes, lanes, target);
  }
  map_elements(transformer, axes, lanes, target);
}

}  // namespace mind::codegen
