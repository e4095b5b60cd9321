// Elementwise work and reductions on a GPU. Unless teams share the reductions, each thread takes as many neighbouring
// elements as one access can move, or a square of them where it transposes.
#include <algorithm>
#include <bit>
#include <numeric>

#include "codegen/opt/analysis.h"
#include "codegen/opt/gpu_teams.h"
#include "codegen/opt/recipes.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t elements_in_flight = 4;
constexpr int64_t loads_in_flight = 16;
/// Along a shorter axis, the cache transposes well enough.
constexpr int64_t shortest_tiled_side = 16;
/// With runs of 16 bytes, so many threads store a line.
constexpr int64_t threads_of_a_line = 8;

/// `run`, or less if that leaves processors idle.
int64_t affordable_run(int64_t run, int64_t elements, const Target& target) {
  while (run > 1 && elements < run * workgroup_threads * target.processors) run /= 2;
  return run;
}

void unroll_runs(Transformer& transformer, int axis, int64_t run) {
  if (run > 1) transformer.attempt(Bind{transformer.split(axis, run), Mode::unrolled});
}

void spread_over_threads(Transformer& transformer, int axis, const Target& target) {
  const int64_t whole_subgroups = divide_up(transformer.extent(axis), target.subgroup_size) * target.subgroup_size;
  transformer.bind(transformer.split(axis, std::min(whole_subgroups, workgroup_threads)), Mode::thread_x);
  transformer.attempt(Bind{axis, Mode::shard});
}

/// Each thread does whole reductions, for a run of rows if their terms are neighbours.
void reduce_alone(Transformer& transformer, const RowsAndColumns& axes, const Target& target) {
  const UOps trees = innermost_trees(transformer.kernel());
  const bool in_runs = !trees.empty() && axes.columns.empty() && is_small_kernel(transformer.kernel());
  const int64_t run = in_runs ? run_along(tuple(trees), transformer.range(axes.rows.back()), target) : 1;
  const int row = transformer.merge(axes.rows);
  transformer.merge(axes.columns);
  unroll_runs(transformer, row, affordable_run(run, transformer.extent(row) / 2, target));
  spread_over_threads(transformer, row, target);
}

void unroll_reductions(Transformer& transformer, const Target& target) {
  const UOps trees = innermost_trees(transformer.kernel());
  for (const UOp& tree : trees) {
    const int lane = axis_of(tree).id;
    if (transformer.extent(lane) > loads_in_flight) transformer.split(lane, 4);
    transformer.bind(lane, Mode::unrolled);
  }
  // Where loops are limited, a scatter may need all the unrolling that is affordable to keep to the limit.
  if (target.most_iterations > 0 && transformer.kernel().contains(Op::After)) return;
  if (trees.empty()) overlap_steps(transformer, loads_in_flight);
}

/// Another axis than the last, along which a load of the kernel's own size runs through memory.
std::optional<int> transposed_axis(const Transformer& transformer, const Axes& axes) {
  for (const UOp& load : find_all(transformer.kernel(), Op::Load)) {
    const auto stride = [&](int axis) { return stride_of(load, transformer.range(axis)); };
    const auto moves_with = [&](int axis) { return load[1].axes()[axis]; };
    if (!std::ranges::all_of(axes, moves_with) || load[1].contains(Op::Load) ||
        stride(axes.back()) < shortest_tiled_side)
      continue;
    const auto found = std::ranges::find(axes, 1, stride);
    if (found != axes.end()) return *found;
  }
  return std::nullopt;
}

/// A thread loads runs along one axis and stores runs along the other, so the tile turns in its registers.
bool transpose_in_tiles(Transformer& transformer, Axes axes, const Target& target) {
  if (axes.size() < 2 || !transposed_axis(transformer, axes)) return false;
  Transformer trial = transformer;
  axes = merge_contiguous(trial, axes);
  const int stored = axes.back(), loaded = transposed_axis(trial, axes).value_or(stored);
  const int64_t width = trial.extent(stored), height = trial.extent(loaded);
  if (loaded == stored || std::min(width, height) < shortest_tiled_side || !is_small_kernel(trial.kernel()))
    return false;
  const auto run_of = [&](int axis) { return run_along(trial.kernel(), trial.range(axis), target); };
  const int64_t down = run_of(loaded);
  const int64_t across = affordable_run(std::gcd(run_of(stored), width), trial.extent(axes) / down, target);
  const auto threads_for = [](int64_t runs) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(runs)); };
  const int64_t fewest_across = std::min<int64_t>(threads_of_a_line * run_of(stored) / across, 32);
  const int64_t rows = std::min(threads_for(divide_up(height, down)), workgroup_threads / fewest_across);
  const int64_t columns = std::min(threads_for(divide_up(width, across)), workgroup_threads / rows);
  const Axes runs{trial.split(loaded, down), trial.split(stored, across)};
  const Axes threads{trial.split(loaded, rows), trial.split(stored, columns)};
  if (!trial.attempt(Reorder{concatenated({axes, threads, runs})})) return false;
  for (const int run : runs) trial.bind(run, Mode::unrolled);
  trial.bind(threads[0], Mode::thread_y);
  trial.bind(threads[1], Mode::thread_x);
  trial.attempt(Bind{trial.merge(axes), Mode::shard});
  transformer = std::move(trial);
  return true;
}

/// Whether the rows of each result start at multiples of the run, though they may not end at one.
bool has_aligned_rows(const Transformer& transformer, int last, int64_t run) {
  return std::ranges::all_of(find_all(transformer.kernel(), Op::Store),
                             [&](const UOp& store) { return is_multiple(store[1] - transformer.range(last), run); });
}

/// Whether the last axis is long, and its elements share loads that a run across the end of a row could not share.
bool shares_along_rows(const Transformer& transformer, int last) {
  const UOps loads = find_all(transformer.kernel(), Op::Load);
  const auto is_of_a_row = [&](const UOp& load) { return load.axes().any() && !load.axes()[last]; };
  return transformer.extent(last) >= 4 * workgroup_threads && std::ranges::any_of(loads, is_of_a_row);
}

/// Neighbouring threads take neighbouring elements, and each takes several of one row.
void map_in_strides(Transformer& transformer, const Axes& axes, int64_t each) {
  const int thread = transformer.split(axes.back(), workgroup_threads);
  unroll_runs(transformer, axes.back(), each);
  transformer.bind(thread, Mode::thread_x);
  transformer.attempt(Bind{transformer.merge(axes), Mode::shard});
}

void map_in_runs(Transformer& transformer, const Axes& axes, const Target& target) {
  const int last = axes.empty() ? -1 : axes.back();
  const int64_t widest = std::max(run_along(transformer.kernel(), transformer.range(last), target), elements_in_flight);
  const int64_t run = affordable_run(widest, transformer.extent(axes), target);
  const bool by_rows = run > 1 && transformer.extent(last) > run && has_aligned_rows(transformer, last, run);
  if (run > 1 && !by_rows && shares_along_rows(transformer, last)) return map_in_strides(transformer, axes, run);
  if (by_rows) unroll_runs(transformer, last, run);
  const int element = transformer.merge(axes);
  if (!by_rows) unroll_runs(transformer, element, run);
  spread_over_threads(transformer, element, target);
}

}  // namespace

void gpu_loops(Transformer& transformer, const Target& target) {
  const RowsAndColumns axes = rows_and_columns(transformer.kernel());
  if (reduce_in_teams(transformer, axes, target)) return;
  if (!axes.rows.empty()) {
    reduce_alone(transformer, axes, target);
  } else if (!transpose_in_tiles(transformer, axes.columns, target)) {
    map_in_runs(transformer, axes.columns, target);
  }
  unroll_reductions(transformer, target);
}

}  // namespace mind::codegen
