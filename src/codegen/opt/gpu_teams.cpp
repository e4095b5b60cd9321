// Where the terms of a reduction are neighbours in memory, so are the threads of its team. Where its results are,
// neighbouring threads take neighbouring results, and a team runs down the workgroup.
#include "codegen/opt/gpu_teams.h"

#include <algorithm>
#include <bit>

#include "codegen/opt/recipes.h"
#include "uop/loops.h"
#include "uop/order.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t rows_in_a_workgroup = 4;
constexpr int64_t most_teams = 16;
constexpr int64_t rounds_in_a_block = reduce_block / reduce_lanes, fewest_rounds_in_flight = 4;
/// A row that is too long to stay in registers leaves them to more threads.
constexpr int64_t rounds_of_a_long_row = 8;
constexpr size_t most_nodes_unrolled = 200;
/// The least that memory delivers.
constexpr int64_t sector_bytes = 32;
/// Of one thread, in reductions that share their loads.
constexpr int64_t most_sums = 8, most_sharing_rows = 4;

int64_t elements_behind(const UOp& access) {
  const UOp& memory = storage_of(access[0]);
  return memory.is(Op::Buffer) ? memory[0].bounds().max : 0;
}

/// A thread for each lane of the order of summation. A subgroup of 64 holds two such teams, each with a row of its own.
bool fills_a_team(const UOp& tree) { return extent_of(tree[0]).bounds().max == reduce_lanes; }

UOps outer_trees(const UOp& kernel) {
  const UOps inner = innermost_trees(kernel);
  UOps outer = find_all(kernel, Op::Tree);
  std::erase_if(outer, [&](const UOp& tree) { return std::ranges::count(inner, tree) > 0; });
  return outer;
}

/// The loads whose addresses move with the lane.
UOps terms_of(const UOp& tree) {
  UOps loads = topological_order(tree[2], [&](const UOp& node) { return depends_on(node, tree[0]); });
  std::erase_if(loads, [&](const UOp& node) { return !node.is(Op::Load) || !depends_on(node[1], tree[0]); });
  return loads;
}

int64_t rounds_of(const UOp& tree) {
  const UOps loops = topological_order(tree[2], [&](const UOp& node) { return depends_on(node, tree[0]); });
  const auto fold = std::ranges::find(loops, Op::Loop, &UOp::op);
  return fold == loops.end() ? 1 : extent_of((*fold)[0]).bounds().max;
}

/// Lanes that are one wide access apart are as good as neighbours: their next rounds read what lies between.
double cost_along_lanes(const UOp& tree, const Target& target) {
  double cost = 0;
  for (const UOp& term : terms_of(tree)) {
    const int64_t bytes = stride_of(term, tree[0]) * size_of(term.dtype());
    const double plain = access_cost(term, Op::Load, tree[0], 8);
    cost += bytes > 0 && bytes <= target.access_bytes ? std::min(plain, 0.25) : plain;
  }
  return cost;
}

/// The rows along which the largest operand repeats, as a matrix does for the few vectors that it is multiplied with.
Axes repeating_rows(const Transformer& transformer, const Axes& rows, const UOps& terms) {
  const UOp largest = std::ranges::max(terms, {}, elements_behind);
  Axes repeating = rows;
  std::erase_if(repeating, [&](int axis) { return largest.axes()[axis]; });
  return transformer.extent(repeating) <= most_sharing_rows ? repeating : Axes();
}

struct Teams {
  int row, column;
  /// Within each thread, and how many sums that makes.
  int repeat;
  int64_t sums;
  int64_t rounds;
};

/// Deals each reduction's blocks to the teams of a workgroup, if all have the same number. Returns that number.
int64_t spread_blocks(Transformer& transformer, const Target& target) {
  const UOps outer = outer_trees(transformer.kernel());
  const auto differs = [&](const UOp& tree) { return extent_of(tree[0]) != extent_of(outer[0][0]); };
  if (outer.size() != innermost_trees(transformer.kernel()).size() || std::ranges::any_of(outer, differs)) return 1;
  const int64_t blocks = extent_of(outer[0][0]).bounds().max;
  const int64_t teams = blocks <= most_teams ? blocks : transformer.choose("teams_of_a_row", most_teams, {2, 4, 8});
  if (teams * reduce_lanes > target.most_threads) return 1;
  for (const UOp& tree : outer) {
    const int axis = axis_of(tree).id;
    transformer.bind(teams < blocks ? transformer.split(axis, teams) : axis, Mode::thread_y);
  }
  return teams;
}

/// A team takes several rows if they have terms in common, and enough teams are left to fill the processors.
void share_terms(Transformer& transformer, const Teams& teams, int64_t blocks, const Target& target) {
  const auto is_common = [&](const UOp& term) { return !term.axes()[teams.row]; };
  const auto has_common = [&](const UOp& tree) { return std::ranges::any_of(terms_of(tree), is_common); };
  if (transformer.extent(teams.row) < 2 || transformer.extent(teams.column) > 1 ||
      std::ranges::none_of(innermost_trees(transformer.kernel()), has_common)) {
    return;
  }
  const int64_t plenty = transformer.extent(teams.row) * blocks / (12 * int64_t{target.processors});
  // Several vectors cost more to load than the matrix does, unless more rows share them.
  const int64_t most = std::min(plenty, transformer.extent(teams.repeat) > 2 ? most_sharing_rows : 2);
  const auto usual = static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
  transformer.attempt(
      Bind{transformer.split(teams.row, transformer.choose("rows_of_a_team", usual, {1, 2, 4})), Mode::unrolled});
}

/// A thread takes the same elements of a row in each reduction and in the final pass. Once those are unrolled, their
/// loads and whatever is computed from them are the same nodes, so the row stays in registers.
void reduce_rows_in_teams(Transformer& transformer, const Teams& teams, const Target& target) {
  int column = teams.column;
  const UOps outer = outer_trees(transformer.kernel());
  const bool stays = outer.empty() || extent_of(outer[0][0]).bounds().max <= most_teams;
  const int64_t blocks = spread_blocks(transformer, target);
  share_terms(transformer, teams, blocks, target);
  if (blocks > 1) {
    column = transformer.split(teams.column, reduce_block);
    transformer.bind(transformer.split(teams.column, blocks), Mode::thread_y);
  } else if (transformer.extent(teams.row) >= rows_in_a_workgroup * target.processors) {
    transformer.bind(transformer.split(teams.row, rows_in_a_workgroup), Mode::thread_y);
  }
  transformer.bind(transformer.split(column, reduce_lanes), Mode::thread_x);
  transformer.bind(transformer.split(column, std::min(transformer.extent(column), teams.rounds)), Mode::unrolled);
  for (const UOp& tree : innermost_trees(transformer.kernel())) {
    transformer.bind(axis_of(tree).id, fills_a_team(tree) ? Mode::thread_x : Mode::unrolled);
  }
  overlap_steps(transformer, stays ? teams.rounds : std::min(teams.rounds, rounds_of_a_long_row));
}

/// Whether workgroup memory holds each thread's values of all the reductions, however many copies there are of them.
bool can_exchange(const Transformer& transformer, const Teams& teams, const Target& target) {
  int64_t bytes = 0;
  for (const UOp& tree : innermost_trees(transformer.kernel())) {
    for (const UOp& value : tree[2].sources()) bytes += std::max(size_of(value.dtype()), 4);
  }
  const int64_t padded_threads = workgroup_threads * 3 / 2;
  return bytes * padded_threads * most_sums * transformer.extent(teams.repeat) <= target.workgroup_bytes;
}

/// A workgroup takes just enough results to fill a sector, or more while there are workgroups for all processors.
void reduce_columns_in_teams(Transformer& transformer, const Teams& teams, const Target& target) {
  // With many sums, joining lanes would take as long as folding them. Each thread then takes several lanes in turn.
  const bool shallow = teams.sums > 1 && transformer.extent(teams.row) >= 2 * reduce_lanes * target.processors;
  const int64_t down = transformer.choose("threads_of_a_column", shallow ? 8 : reduce_lanes, {8, reduce_lanes});
  const int64_t across = workgroup_threads / down;
  const int64_t widest = run_along(transformer.kernel(), transformer.range(teams.row), target);
  const int64_t least = std::max<int64_t>(widest * sector_bytes / (across * target.access_bytes), 1);
  const int64_t most = std::max(std::min(widest, 2 * most_sums / teams.sums), least);
  const int64_t plenty = std::clamp(transformer.extent(teams.row) / (across * target.processors), least, most);
  const auto usual = static_cast<int64_t>(std::bit_floor<uint64_t>(plenty));
  const int64_t run = transformer.choose("columns_of_a_thread", usual, {1, 2, 4, 8});
  transformer.attempt(Bind{transformer.split(teams.row, run), Mode::unrolled});
  transformer.bind(transformer.split(teams.row, across), Mode::thread_x);
  transformer.bind(transformer.split(teams.column, down), Mode::thread_y);
  const int64_t copies = run * teams.sums;
  for (const UOp& tree : outer_trees(transformer.kernel())) {
    if (copies * extent_of(tree[0]).bounds().max > most_sums) continue;
    transformer.attempt(Bind{id_of(tree[0]), Mode::unrolled});
  }
  for (const UOp& tree : innermost_trees(transformer.kernel())) {
    const int lane = axis_of(tree).id;
    const bool takes_turns = fills_a_team(tree) && down < reduce_lanes;
    transformer.bind(takes_turns ? transformer.split(lane, down) : lane,
                     fills_a_team(tree) ? Mode::thread_y : Mode::unrolled);
  }
  overlap_steps(transformer, std::min(teams.rounds, copies < most_sums ? rounds_in_a_block : rounds_in_a_block / 2));
}

/// Merges the rows and the columns, less the rows that each thread takes together.
Teams form_teams(Transformer& transformer, const RowsAndColumns& axes, const UOps& trees, const UOps& terms) {
  const int64_t rounds = is_small_kernel(transformer.kernel()) ? rounds_in_a_block : fewest_rounds_in_flight;
  Axes repeating = axes.columns.empty() ? repeating_rows(transformer, axes.rows, terms) : Axes(), others = axes.rows;
  std::erase_if(others, [&](int axis) { return std::ranges::count(repeating, axis) > 0; });
  if (repeating.empty() || !transformer.attempt(Reorder{concatenated({others, repeating})})) {
    others = axes.rows, repeating = {};
  }
  const int64_t sums = std::ranges::count_if(
      trees, [&](const UOp& tree) { return std::ranges::any_of(others, [&](int axis) { return tree.axes()[axis]; }); });
  const int row = transformer.merge(others), repeat = transformer.merge(repeating);
  return {row, transformer.merge(axes.columns), repeat, std::max<int64_t>(sums, 1) * transformer.extent(repeat),
          rounds};
}

}  // namespace

bool is_small_kernel(const UOp& kernel) { return topological_order(kernel).size() <= most_nodes_unrolled; }

int64_t run_along(const UOp& kernel, const UOp& range, const Target& target) {
  UOps accesses = topological_order(kernel);
  std::erase_if(accesses, [&](const UOp& node) {
    return !range || (!node.is(Op::Load) && !node.is(Op::Store)) || stride_of(node, range) != 1;
  });
  if (accesses.empty()) return 1;
  const int64_t greatest = elements_behind(std::ranges::max(accesses, {}, elements_behind));
  int bytes = target.converts_halves ? 2 : 4;
  for (const UOp& access : accesses) {
    if (4 * elements_behind(access) >= greatest) bytes = std::max(bytes, size_of(access[0].dtype()));
  }
  return target.access_bytes / bytes;
}

void overlap_steps(Transformer& transformer, int64_t steps) {
  for (const UOp& loop : find_all(transformer.kernel(), Op::Loop)) {
    const UOps inside = topological_order(loop[2], [&](const UOp& node) { return depends_on(node, loop[0]); });
    const bool scans = !loop[1].sources().empty() && !loop[3].sources().empty();
    if (axis_of(loop).role == Role::parallel || scans || std::ranges::any_of(inside, is_binder)) continue;
    const int axis = axis_of(loop).id;
    const auto step = transformer.attempt(Split{axis, std::min(transformer.extent(axis), steps)});
    if (step) transformer.bind((*step)[0], Mode::unrolled);
  }
}

bool reduce_in_teams(Transformer& transformer, const RowsAndColumns& axes, const Target& target) {
  UOps trees = innermost_trees(transformer.kernel()), terms;
  std::erase_if(trees, [](const UOp& tree) { return !fills_a_team(tree); });
  double along_lanes = 0;
  int64_t length = 0;
  for (const UOp& tree : trees) {
    std::ranges::copy(terms_of(tree), std::back_inserter(terms));
    along_lanes += cost_along_lanes(tree, target);
    length = std::max(length, rounds_of(tree) * reduce_lanes);
  }
  if (terms.empty()) return false;

  Transformer trial = transformer;
  const Teams teams = form_teams(trial, axes, trees, terms);
  double along_rows = 0;
  bool has_neighbours = false;
  for (const UOp& tree : innermost_trees(trial.kernel())) {
    for (const UOp& term : fills_a_team(tree) ? terms_of(tree) : UOps()) {
      const int64_t stride = stride_of(term, trial.range(teams.row));
      along_rows += stride == 0 ? 0 : access_cost(term, Op::Load, trial.range(teams.row), 8);
      has_neighbours |= stride == 1;
    }
  }
  const int64_t rows_of_a_processor = trial.extent(teams.row) / target.processors;
  const bool down_columns = has_neighbours && along_rows < along_lanes && can_exchange(trial, teams, target);
  const bool few_rows = rows_of_a_processor < (down_columns ? 2 * length : reduce_lanes);
  if (!few_rows && along_lanes >= along_rows) return false;

  transformer = std::move(trial);
  transformer.attempt(Bind{teams.repeat, Mode::unrolled});
  (down_columns ? reduce_columns_in_teams : reduce_rows_in_teams)(transformer, teams, target);
  transformer.attempt(Bind{teams.row, Mode::shard});
  return true;
}

}  // namespace mind::codegen
