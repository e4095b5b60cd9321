// Elementwise work and reductions on a GPU: a subgroup for each row that is read along its length, else a thread for
// each few elements.
#include <algorithm>

#include "codegen/opt/analysis.h"
#include "codegen/opt/recipes.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t workgroup_threads = 256;
constexpr int64_t rows_in_a_workgroup = 4;
constexpr int64_t elements_in_flight = 4;
constexpr int64_t loads_in_flight = 16;
constexpr int64_t longest_unrolled_tree = 16;

bool fills_a_subgroup(const UOp& tree, const Target& target) {
  return extent_of(tree[0]).bounds().max == target.subgroup_size;
}

bool prefers_subgroups(const Transformer& transformer, const UOps& trees, int row, const Target& target) {
  double along_lanes = 0, along_rows = 0;
  for (const UOp& tree : trees) {
    if (!fills_a_subgroup(tree, target)) continue;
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

void spread_over_threads(Transformer& transformer, int axis, int64_t each, const Target& target) {
  if (transformer.extent(axis) >= each * workgroup_threads * target.processors) {
    transformer.attempt(Bind{transformer.split(axis, each), Mode::unrolled});
  }
  const int64_t whole_subgroups = divide_up(transformer.extent(axis), target.subgroup_size) * target.subgroup_size;
  transformer.bind(transformer.split(axis, std::min(whole_subgroups, workgroup_threads)), Mode::thread_x);
}

}  // namespace

void gpu_loops(Transformer& transformer, const Target& target) {
  const auto [rows, columns] = rows_and_columns(transformer.kernel());
  const int row = transformer.merge(rows), column = transformer.merge(columns);
  const UOps trees = innermost_trees(transformer.kernel());
  const bool by_subgroup = prefers_subgroups(transformer, trees, row, target);
  int outermost = row;
  if (by_subgroup) {
    if (transformer.extent(row) >= rows_in_a_workgroup * target.processors) {
      transformer.bind(transformer.split(row, rows_in_a_workgroup), Mode::thread_y);
    }
    transformer.bind(transformer.split(column, target.subgroup_size), Mode::thread_x);
    transformer.bind(transformer.split(column, std::min(transformer.extent(column), elements_in_flight)),
                     Mode::unrolled);
  } else {
    outermost = rows.empty() ? column : row;
    spread_over_threads(transformer, outermost, rows.empty() ? elements_in_flight : 1, target);
  }
  transformer.attempt(Bind{outermost, Mode::shard});

  for (const UOp& tree : innermost_trees(transformer.kernel())) {
    const int axis = axis_of(tree).id;
    if (by_subgroup && fills_a_subgroup(tree, target)) {
      transformer.bind(axis, Mode::thread_x);
    } else {
      if (transformer.extent(axis) > longest_unrolled_tree) transformer.split(axis, 4);
      transformer.bind(axis, Mode::unrolled);
    }
  }
  // Unrolled lanes are independent of each other already.
  if (by_subgroup || trees.empty()) overlap_steps(transformer, loads_in_flight);
}

}  // namespace mind::codegen
