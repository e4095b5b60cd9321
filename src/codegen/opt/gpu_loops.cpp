// Elementwise work and reductions on a GPU: a team of threads for each block of a row that is read along its length,
// else a thread for each few elements.
#include <algorithm>

#include "codegen/opt/analysis.h"
#include "codegen/opt/recipes.h"
#include "uop/loops.h"
#include "uop/order.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t workgroup_threads = 256;
constexpr int64_t rows_in_a_workgroup = 4;
constexpr int64_t elements_in_flight = 4;
constexpr int64_t loads_in_flight = 16;
constexpr int64_t most_teams = 16;
/// A larger kernel would take long to compile with a whole block unrolled, and run out of registers.
constexpr size_t most_nodes_unrolled = 200;

/// A thread for each lane of the order of summation. A subgroup of 64 holds two such teams, each with a row of its own.
bool fills_a_team(const UOp& tree) { return extent_of(tree[0]).bounds().max == reduce_lanes; }

bool prefers_teams(const Transformer& transformer, const UOps& trees, int row, const Target& target) {
  double along_lanes = 0, along_rows = 0;
  for (const UOp& tree : trees) {
    if (!fills_a_team(tree)) continue;
    along_lanes += access_cost(tree, Op::Load, tree[0], 8);
    along_rows += access_cost(tree, Op::Load, transformer.range(row), 8);
  }
  const bool few_rows = transformer.extent(row) < workgroup_threads * target.processors / 8;
  return along_lanes > 0 && (few_rows || along_lanes < along_rows);
}

/// Unrolls each innermost sequential fold, so that the loads of several steps are in flight before one is needed.
void overlap_steps(Transformer& transformer, int64_t steps) {
  for (const UOp& loop : find_all(transformer.kernel(), Op::Loop)) {
    const UOps inside = topological_order(loop[2], [&](const UOp& node) { return depends_on(node, loop[0]); });
    if (axis_of(loop).role == Role::parallel || !loop[3].sources().empty() || std::ranges::any_of(inside, is_binder)) {
      continue;
    }
    const int axis = axis_of(loop).id;
    const auto step = transformer.attempt(Split{axis, std::min(transformer.extent(axis), steps)});
    if (step) transformer.bind((*step)[0], Mode::unrolled);
  }
}

/// Deals each reduction's blocks to the teams of a workgroup, if all have the same number. Returns that number.
int64_t spread_blocks(Transformer& transformer, const Target& target) {
  const UOps inner = innermost_trees(transformer.kernel());
  UOps outer = find_all(transformer.kernel(), Op::Tree);
  std::erase_if(outer, [&](const UOp& tree) { return std::ranges::count(inner, tree) > 0; });
  const auto differs = [&](const UOp& tree) { return extent_of(tree[0]) != extent_of(outer[0][0]); };
  if (outer.size() != inner.size() || std::ranges::any_of(outer, differs)) return 1;
  const int64_t blocks = extent_of(outer[0][0]).bounds().max;
  if (blocks > most_teams || blocks * reduce_lanes > target.most_threads) return 1;
  for (const UOp& tree : outer) transformer.bind(axis_of(tree).id, Mode::thread_y);
  return blocks;
}

/// A thread takes the same elements of a row in each reduction and in the final pass. Once those are unrolled, their
/// loads and whatever is computed from them are the same nodes, so the row stays in registers.
void reduce_by_teams(Transformer& transformer, int row, int column, const Target& target) {
  const bool small = topological_order(transformer.kernel()).size() <= most_nodes_unrolled;
  const int64_t rounds = small ? reduce_block / reduce_lanes : elements_in_flight;
  if (const int64_t blocks = spread_blocks(transformer, target); blocks > 1) {
    const int within = transformer.split(column, reduce_block);
    transformer.bind(transformer.split(column, blocks), Mode::thread_y);
    column = within;
  } else if (transformer.extent(row) >= rows_in_a_workgroup * target.processors) {
    transformer.bind(transformer.split(row, rows_in_a_workgroup), Mode::thread_y);
  }
  transformer.bind(transformer.split(column, reduce_lanes), Mode::thread_x);
  transformer.bind(transformer.split(column, std::min(transformer.extent(column), rounds)), Mode::unrolled);
  transformer.attempt(Bind{row, Mode::shard});
  for (const UOp& tree : innermost_trees(transformer.kernel())) {
    transformer.bind(axis_of(tree).id, fills_a_team(tree) ? Mode::thread_x : Mode::unrolled);
  }
  overlap_steps(transformer, rounds);
}

/// Each thread takes `each` iterations of the axis, if there are enough, and does their reductions alone.
void spread_over_threads(Transformer& transformer, int axis, int64_t each, const Target& target) {
  if (transformer.extent(axis) >= each * workgroup_threads * target.processors) {
    transformer.attempt(Bind{transformer.split(axis, each), Mode::unrolled});
  }
  const int64_t whole_subgroups = divide_up(transformer.extent(axis), target.subgroup_size) * target.subgroup_size;
  transformer.bind(transformer.split(axis, std::min(whole_subgroups, workgroup_threads)), Mode::thread_x);
  transformer.attempt(Bind{axis, Mode::shard});
  const UOps trees = innermost_trees(transformer.kernel());
  for (const UOp& tree : trees) {
    const int lane = axis_of(tree).id;
    if (transformer.extent(lane) > loads_in_flight) transformer.split(lane, 4);
    transformer.bind(lane, Mode::unrolled);
  }
  if (trees.empty()) overlap_steps(transformer, loads_in_flight);
}

}  // namespace

void gpu_loops(Transformer& transformer, const Target& target) {
  const auto [rows, columns] = rows_and_columns(transformer.kernel());
  const int row = transformer.merge(rows), column = transformer.merge(columns);
  if (prefers_teams(transformer, innermost_trees(transformer.kernel()), row, target)) {
    reduce_by_teams(transformer, row, column, target);
  } else {
    spread_over_threads(transformer, rows.empty() ? column : row, rows.empty() ? elements_in_flight : 1, target);
  }
}

}  // namespace mind::codegen
