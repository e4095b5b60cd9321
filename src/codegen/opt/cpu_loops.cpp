// Elementwise work and reductions on a CPU: merge the loops, vectorise the axis that is contiguous, shard the
// outermost.
#include <algorithm>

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
/// A larger kernel is bound by arithmetic, and copies of it only cost compile time.
constexpr size_t most_nodes_copied = 64;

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
UOp contiguous_loop(const Transformer& transformer, int vector_axis, int lanes) {
  const UOp& kernel = transformer.kernel();
  const UOp lane = transformer.range(vector_axis);
  if (!lane || !find_all(kernel, Op::Tree).empty()) return {};
  for (const UOp& load : find_all(kernel, Op::Load)) {
    if (!find_divisions(load).empty() || Polynomial(load[1]).coefficient(lane) < cache_line) continue;
    for (const UOp& loop : binders_of(kernel)) {
      if (Polynomial(load[1]).coefficient(loop[0]) == 1 && extent_of(loop[0]).bounds().max >= lanes) return loop;
    }
  }
  return {};
}

/// Unrolls that loop. A parallel one is cut into blocks first, and its outer part can still be sharded.
void unroll_along_memory(Transformer& transformer, const UOp& loop, int64_t steps, const Target& target) {
  int axis = axis_of(loop).id;
  if (axis_of(loop).role == Role::parallel) {
    const int64_t tiles = std::max<int64_t>(transformer.extent(axis) / (4 * steps * target.processors), 8);
    axis = transformer.split(axis, tiles * steps, Tail::clamp);
  }
  transformer.bind(transformer.split(axis, steps, Tail::peel), Mode::unrolled);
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

  const bool by_lanes = lanes_are_cheaper(transformer, innermost_trees(transformer.kernel()), rows, lanes);
  Axes& vectorized = by_lanes || rows.empty() ? columns : rows;
  widen_last(transformer, vectorized, lanes);
  int vector_axis = vectorized.empty() ? -1 : vectorized.back();
  const bool small = topological_order(transformer.kernel()).size() <= most_nodes_copied;
  const bool reduces_columns = !by_lanes && std::ranges::any_of(innermost_trees(transformer.kernel()),
                                                                [](const UOp& tree) { return bool(chain_of(tree)); });
  int64_t width = lanes;
  if (const UOp loop = contiguous_loop(transformer, vector_axis, lanes)) {
    const bool whole_lines = small && axis_of(loop).role == Role::parallel;
    unroll_along_memory(transformer, loop, small ? cache_line : 4, target);
    if (whole_lines) width = std::max<int64_t>(cache_line, lanes);
  } else if (reduces_columns && small && transformer.extent(vector_axis) >= 2 * vectors_across * lanes) {
    width = vectors_across * lanes;  // each step down jumps in memory, so it should bring several cache lines
  }
  vector_axis = shard(transformer, rows.empty() ? columns : rows, vector_axis, width, target);
  const int tile = transformer.split(vector_axis, width, Tail::peel);
  transformer.bind(transformer.split(tile, lanes), Mode::vector);
  transformer.bind(tile, Mode::unrolled);

  for (const UOp& tree : innermost_trees(transformer.kernel())) {
    by_lanes ? vectorize_lanes(transformer, tree, lanes)
             : unroll_lanes(transformer, tree, accumulators * lanes / width);
  }
}

}  // namespace mind::codegen
