// A product on a CPU. A panel is the columns of one register tile, for all of K or as much as the level-2 cache holds.
//
//     for each task: some rows and columns                  sharded
//       for each group of chunks of K, if one is too few    the sums wait in scratch
//         pack the rows' factor, if it can't be read in place
//         for each block of panels
//           pack it                                         stays in the level-2 cache
//           for each tile of rows
//             for each panel: multiply, in registers; epilogue
#include <algorithm>

#include "codegen/opt/analysis.h"
#include "codegen/opt/cpu_product.h"
#include "codegen/opt/recipes.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/order.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t most_panels = 32, widest_unpacked_block = 2048;
/// Each sum in a register has its own copy of the epilogue, and many copies of a long one take seconds to compile.
constexpr size_t long_epilogue = 24;
/// Rows of a factor that are read side by side when it isn't packed.
constexpr int64_t streams = 8;
/// With fewer rows, the time goes into fetching the columns' factor.
constexpr int64_t few_rows = 256;

class Recipe : private CpuProduct {
 public:
  Recipe(CpuProduct product, const Target& target)
      : CpuProduct(std::move(product)), target_(target), width_(tile.vectors * size.lanes) {
    const double cores = count_work(transformer.kernel()) / (4 * least_shard_work);
    target_.processors = static_cast<int>(std::clamp<double>(cores, 1, target.processors));
  }

  Transformer run() && {
    reading == Reading::streamed&& columns_lie == Columns::transposed ? stream_columns() : multiply_blocks();
    transformer.bind(columns.lane, Mode::vector);
    transformer.bind(columns.unrolled, Mode::unrolled);
    transformer.bind(rows.unrolled, Mode::unrolled);
    return std::move(transformer);
  }

 private:
  Axes tile_axes() const { return {rows.tile, columns.tile, columns.unrolled, rows.unrolled, columns.lane}; }

  void shard_tasks(const Axes& axes) {
    const int task = transformer.merge(concatenated({batch, axes}));
    if (target_.processors > 1) transformer.bind(task, Mode::shard);
  }

  /// Splits off `steps` along memory, whose loads are then transposed together.
  void unroll_along(int axis, int64_t steps) {
    transformer.bind(transformer.split(axis, steps, Tail::peel), Mode::unrolled);
  }

  /// The bytes of the narrowest load of the columns' factor that runs along K.
  int64_t stored_bytes() const {
    int64_t bytes = size.element_bytes;
    for (const UOp& load : find_all(factor(columns), Op::Load)) bytes = std::min<int64_t>(bytes, size_of(load.dtype()));
    return bytes;
  }

  /// A transposed factor that is used once. Lanes take rows of it that are far apart, so each reads one long stream.
  void stream_columns() {
    const int64_t bytes = stored_bytes();
    const bool fixed = extent_of(transformer.range(columns.block)).is(Op::Const);
    const int64_t run = transformer.choose("run", fixed ? best_run(size, size.depth * bytes, target_) : 1, {1});
    const auto shifted = transformer.attempt(Split{columns.block, run * size.lanes, Tail::shift});
    columns.lane = shifted ? shifted->at(0) : transformer.split(columns.block, run * size.lanes);
    columns.tile = transformer.split(columns.lane, run);
    rows.unrolled = transformer.split(rows.block, tile.rows);  // their number may be symbolic
    const Axes task{columns.block, rows.block};
    transformer.apply(Reorder{concatenated({batch, task, {columns.tile, rows.unrolled, columns.lane}})});
    shard_tasks(task);
    rows_lie == Rows::in_place ? tabulate_offsets({chunk, depth}) : pack_rows({rows.unrolled}, {chunk, depth});
    unroll_along(depth, size.rows > 2 ? 16 / bytes : std::max(cache_line, 16 / bytes));
  }

  void multiply_blocks() {
    const bool prefetches = reads_a_weight_in_panels();
    const int64_t chunks = transformer.choose("chunks", chunks_in_a_group(prefetches), {1, 2, 4, 8});
    const int64_t usual_panels = panels_in_a_block(chunks, prefetches);
    const int64_t panels = transformer.choose("panels", usual_panels, {divide_up(usual_panels, 2), 2 * usual_panels});
    const bool grouped = chunks < transformer.extent(chunk);
    const bool keeps_sums = grouped || stores_across || has_long_epilogue();

    split_into_tasks(keeps_sums, panels * width_);
    const Axes deep{transformer.split(chunk, chunks, Tail::clamp), depth};
    if (keeps_sums) keep_sums(grouped);
    split_into_tiles(panels);
    shard_tasks({columns.block, rows.block});

    if (reading == Reading::streamed && columns_lie == Columns::in_rows) return stream_rows();
    if (rows_lie == Rows::in_place) {
      tabulate_offsets(deep);
    } else if (rows_lie == Rows::along_depth && transformer.extent(columns.inner) == 1) {
      pack_rows({rows.unrolled}, deep);  // just before it is used
    } else {
      pack_rows({rows.tile, rows.unrolled}, deep);
    }
    if (reading == Reading::packed) pack_columns(deep);
    if (reading == Reading::in_place && size.columns % width_ != 0) transformer.bind(columns.tile, Mode::peeled);
    if (prefetches) prefetch_next_block(deep);
  }

  /// Blocks of packed weights follow each other in memory. The tiles of rows share the work of fetching the next.
  void prefetch_next_block(const Axes& deep) {
    const int64_t length = transformer.extent({columns.tile, deep[0], depth}) * width_;
    const int64_t step = std::min(divide_up(width_, transformer.extent(rows.tile)), cache_line);
    const Axes block{columns.tile, deep[0], depth, columns.unrolled, columns.lane};
    transformer.attempt(Prefetch{columns.factor, block, length, {rows.tile, columns.tile, deep[0], depth}, step});
  }

  /// Weights seldom stay in a cache from one run to the next. Many rows make up for the wait.
  bool reads_a_weight_in_panels() const {
    const bool weight = columns_lie == Columns::in_panels && factor(columns)[0].as<Binding>().steady;
    return weight && transformer.choose("prefetch", size.rows <= 4 * few_rows ? 1 : 0, {0, 1}) != 0;
  }

  int64_t block_bytes(bool prefetches) const { return target_.level2_bytes / (prefetches ? 4 : 2); }
  int64_t chunk_bytes() const { return transformer.extent(depth) * width_ * size.element_bytes; }

  /// A factor that is fetched more than it is used is read in long runs, which leaves room for few steps of K.
  int64_t chunks_in_a_group(bool prefetches) const {
    if (columns_lie == Columns::in_rows && reading != Reading::in_place && size.rows < few_rows &&
        size.columns > 2 * width_)
      return 1;
    const int64_t all = transformer.extent(chunk);
    return divide_up(all, divide_up(all, std::max<int64_t>(block_bytes(prefetches) / chunk_bytes(), 1)));
  }

  int64_t panels_in_a_block(int64_t chunks, bool prefetches) const {
    if (reading == Reading::streamed) return widest_unpacked_block / width_;
    return std::clamp<int64_t>(block_bytes(prefetches) / (chunks * chunk_bytes()), 1, most_panels);
  }

  bool has_long_epilogue() const {
    const UOp sums = find_binder(transformer.kernel(), chunk >= 0 ? chunk : depth);
    const auto is_arithmetic = [](const UOp& node) { return is_elementwise(node.op()) && node.dtype() != index_type; };
    size_t length = 0;
    for (const UOp& node : topological_order(transformer.kernel(), [&](const UOp& at) { return at != sums; })) {
      length += !is_arithmetic(node) ? 0 : node.op() >= Op::Exp ? long_epilogue : 1;
    }
    return length > long_epilogue && tile.rows * tile.vectors > 4;
  }

  void split_into_tasks(bool keeps_sums, int64_t block_columns) {
    TaskCosts each = costs();
    each.keeps_sums = keeps_sums, each.block_columns = block_columns;
    const TaskSize task = best_task(size, tile, each, target_);
    const int64_t half = divide_up(task.rows, 2 * tile.rows) * tile.rows;
    rows.tile = transformer.split(rows.block, transformer.choose("task_rows", task.rows, {half}), Tail::clamp);
    columns.inner = transformer.split(columns.block, task.columns, Tail::clamp);
    transformer.apply(Reorder{concatenated({batch, {columns.block, rows.block, rows.tile, columns.inner}})});
  }

  /// Afterwards the sides name the loops that multiply; the ones that they named before run the epilogue.
  void keep_sums(bool grouped) {
    const Axes task{rows.tile, columns.inner};
    const auto moved = grouped ? transformer.attempt(StageSums{chunk, task}) : transformer.attempt(StageResult{task});
    if (!moved) return;
    if (stores_across) {
      transformer.apply(Reorder{{columns.inner, rows.tile}});
      unroll_along(columns.inner, 4);
    }
    const int along = stores_across ? rows.tile : columns.inner;
    transformer.bind(transformer.split(along, size.lanes, Tail::peel), Mode::vector);
    rows.tile = moved->at(0), columns.inner = moved->at(1);
  }

  void split_into_tiles(int64_t most) {
    const int64_t all = divide_up(transformer.extent(columns.inner), width_);
    columns.tile = transformer.split(columns.inner, divide_up(all, divide_up(all, most)) * width_, Tail::clamp);
    columns.unrolled = transformer.split(columns.tile, width_);
    columns.lane = transformer.split(columns.unrolled, size.lanes);
    rows.unrolled = transformer.split(rows.tile, tile.rows, rows_lie == Rows::in_place ? Tail::repeat : Tail::mask);
    transformer.apply(Reorder{concatenated({{columns.inner}, tile_axes()})});
  }

  /// A factor that is used once is read as it lies: a few whole rows at a time. Unrolled, those share whatever they
  /// have in common, such as a word of packed weights.
  void stream_rows() {
    if (transformer.extent(depth) > 4 * streams) {
      const bool shares = !find_divisions(factor(columns)).empty();
      const int step =
          transformer.split(depth, tile.rows > 4 ? 2 * streams : streams, shares ? Tail::peel : Tail::clamp);
      if (transformer.extent(columns.tile) > 1) keep_tile_sums(depth);
      if (rows_lie != Rows::in_place) transformer.attempt(StageFactor{rows.factor, {rows.unrolled, step}});
      if (shares) transformer.bind(step, Mode::unrolled);
    }
    transformer.bind(columns.tile, Mode::peeled);
  }

  void keep_tile_sums(int ordered_axis) {
    const auto moved = transformer.attempt(StageSums{ordered_axis, tile_axes()});
    if (!moved) return;
    transformer.apply(Reorder{{rows.tile, rows.unrolled, columns.tile, columns.unrolled, columns.lane}});
    transformer.bind(columns.lane, Mode::vector);
    const Axes& axes = *moved;
    rows.tile = axes[0], columns.tile = axes[1], columns.unrolled = axes[2];
    rows.unrolled = axes[3], columns.lane = axes[4];
  }

  /// Spares each step of K the divisions that find its place in a window.
  void tabulate_offsets(const Axes& deep) {
    const auto moves = [&](const UOp& division) { return depth >= 0 && division.axes()[depth]; };
    if (std::ranges::none_of(find_divisions(factor(rows)), moves)) return;
    Transformer trial = transformer;
    const auto table = trial.attempt(StageOffsets{rows.factor, deep});
    // Offsets that differ by row would need a table for each.
    if (!table || !Transformer(trial).attempt(Bind{rows.unrolled, Mode::unrolled})) return;
    transformer = std::move(trial);
    transformer.bind(transformer.split(table->back(), size.lanes, Tail::peel), Mode::vector);
  }

  void pack_rows(const Axes& tall, const Axes& deep) {
    if (rows_lie == Rows::along_depth) {
      const auto copy =
          transformer.attempt(StageFactor{rows.factor, concatenated({tall, deep}), Space::thread, size.lanes});
      if (copy) transformer.bind(transformer.split(copy->back(), size.lanes, Tail::peel), Mode::vector);
      return;
    }
    // All the tiles at once, since one would use a fraction of each cache line.
    const auto copy = transformer.attempt(StageFactor{rows.factor, {rows.tile, deep[0], deep[1], rows.unrolled}});
    if (!copy) return;
    const int step = transformer.split(copy->at(2), streams, Tail::clamp);
    transformer.apply(Reorder{{copy->at(1), copy->at(2), copy->at(0), step}});
    transformer.bind(transformer.split(copy->at(3), tile.rows & -tile.rows), Mode::vector);
    transformer.bind(copy->at(3), Mode::unrolled);
    transformer.bind(copy->at(0), Mode::peeled);
  }

  void pack_columns(const Axes& deep) {
    const bool gathered = access_cost(factor(columns), Op::Load, transformer.range(columns.lane), size.lanes) > 1;
    const bool plain = factor(columns).is(Op::Load) && columns_lie == Columns::in_rows;
    const int64_t steps = std::max(cache_line, 16 / stored_bytes());
    const auto copy = transformer.attempt(
        StageFactor{columns.factor, concatenated({{columns.tile}, deep, {columns.unrolled, columns.lane}})});
    if (!copy) return;
    const int panel = copy->at(0), part = copy->at(1), step = copy->at(2), vector = copy->at(3), lane = copy->at(4);
    // Each order reads memory in long runs, and few at a time. Otherwise a panel's indices are computed just once.
    if (gathered) transformer.apply(Reorder{{vector, part, step}});
    if (plain) transformer.apply(Reorder{{part, step, panel}});
    transformer.bind(lane, Mode::vector);
    if (!gathered) transformer.bind(vector, Mode::unrolled);
    if (columns_lie == Columns::transposed) unroll_along(step, steps);
  }

  Target target_;
  int64_t width_;
};

}  // namespace

void cpu_contraction(Transformer& transformer, const Target& target) {
  const ContractionAxes axes = contraction_axes(transformer.kernel());
  if (axes.own[0].empty() && axes.own[1].empty()) return cpu_loops(transformer, target);  // nothing is used twice
  if (cpu_depthwise(transformer, target)) return;
  CpuProduct usual(transformer, target, 1), swapped(transformer, target, 0);
  const bool swaps = transformer.choose("swap", swapped.cost() < usual.cost() ? 1 : 0, {0, 1}) != 0;
  transformer = Recipe(std::move(swaps ? swapped : usual), target).run();
}

}  // namespace mind::codegen
