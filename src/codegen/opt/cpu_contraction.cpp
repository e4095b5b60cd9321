// A product on a CPU. "Columns" is the side that lies in vectors; "rows" is the side whose elements are broadcast.
//
//     for each block of rows and block of columns           sharded
//       for each chunk of K                                 the block's sums wait in scratch
//         pack the columns' factor into panels              stays in the level-2 cache
//         for each tile of rows
//           pack the rows' factor                           stays in the level-1 cache
//           for each panel: multiply, in registers
//       epilogue
#include <algorithm>

#include "codegen/opt/analysis.h"
#include "codegen/opt/recipes.h"
#include "uop/loops.h"
#include "uop/order.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t tallest_block = 512;
constexpr int64_t widest_unpacked_block = 2048;
constexpr size_t long_epilogue = 100;
constexpr double multiply_latency = 4;
constexpr double cost_of_transposing = 0.2;
/// Rows of a factor that are read side by side when it isn't packed.
constexpr int64_t streams = 8;

struct RegisterTile {
  int64_t rows = 1, vectors = 1;
  double cycles = 0;  // for one step of K over the whole matrix
};

/// For a core that starts two multiply-adds and two loads in a cycle.
RegisterTile best_register_tile(int64_t rows, int64_t columns, int lanes, int registers, int64_t most_vectors,
                                int64_t most_sums) {
  RegisterTile best;
  for (int64_t vectors = 1; vectors <= most_vectors; ++vectors) {
    for (int64_t height = 1; height <= 14 && height * vectors <= most_sums && (height + 1) * vectors + 1 <= registers;
         ++height) {
      const auto multiplies = static_cast<double>(height * vectors), loads = static_cast<double>(height + vectors);
      const double step = std::max({multiplies / 2, loads / 2, multiply_latency}) + 0.05 * loads +
                          0.1 * static_cast<double>(vectors) + 0.2;
      const double cycles = step * static_cast<double>(divide_up(rows, height) * divide_up(columns, vectors * lanes));
      if (best.cycles == 0 || cycles < best.cycles) best = {height, vectors, cycles};
    }
  }
  return best;
}

/// The axes of one side of the product, as they are split.
struct Side {
  int factor;
  int block, tile = -1, unrolled = -1, lane = -1;
};

class Recipe {
 public:
  /// `wide` is the factor whose axes go into vectors.
  Recipe(Transformer transformer, const Target& target, int wide)
      : transformer_(std::move(transformer)), target_(target), lanes_(vector_lanes(transformer_.kernel(), target)) {
    const ContractionAxes axes = contraction_axes(transformer_.kernel());
    const Axes &tall_axes = axes.own.at(1 - wide), &wide_axes = axes.own.at(wide);
    batch_ = axes.batch, chunk_ = axes.chunk, depth_ = axes.depth;
    transformer_.apply(Reorder{concatenated({batch_, tall_axes, wide_axes})});
    rows_ = {1 - wide, transformer_.merge(tall_axes)};
    // Columns that aren't contiguous in the result, such as a convolution's images, count as a batch.
    Axes runs = merge_contiguous(transformer_, wide_axes, true), kept;
    while (!runs.empty() && transformer_.extent(kept) < 4 * lanes_) {
      kept.insert(kept.begin(), runs.back());
      runs.pop_back();
    }
    columns_ = {wide, transformer_.merge(kept)};
    batch_.insert(batch_.end(), runs.begin(), runs.end());
    columns_are_transposed_ = load_cost(columns_, columns_.block) > 1 && load_cost(columns_, depth_) < 1;
    // Each lane of a transposed factor is a stream of its own, and a cache follows only a few.
    // A factor that is unpacked or converted as it is read needs registers of its own.
    const int64_t most_vectors = extent(rows_) > 4                 ? 8
                                 : columns_are_transposed_         ? 1
                                 : is_plain_load(factor(columns_)) ? 8
                                                                   : 4;
    tile_ =
        best_register_tile(extent(rows_), extent(columns_), lanes_, target.vector_registers, most_vectors, most_sums());
  }

  /// Estimated cycles.
  double cost() const {
    const double depth = size({chunk_, depth_}), rows = size({rows_.block}), columns = size({columns_.block});
    const double packing =
        columns * (columns_are_transposed_ ? cost_of_transposing : load_cost(columns_, columns_.block)) +
        rows * std::min(load_cost(rows_, depth_), load_cost(rows_, rows_.block) + 0.5);
    const double storing = access_cost(transformer_.kernel(), Op::Store, transformer_.range(columns_.block), lanes_);
    return size(batch_) * (depth * (tile_.cycles + 2 * packing) + 2 * rows * columns * storing);
  }

  Transformer run() && {
    const bool rows_follow_depth = load_cost(rows_, depth_) <= load_cost(rows_, rows_.block);
    const bool plain_columns = is_plain_load(factor(columns_));
    const bool columns_lie_in_rows = lies_in_rows(columns_);
    const double work = count_work(transformer_.kernel());
    split_into_tiles(work);
    transformer_.apply(Reorder{concatenated({batch_, {columns_.block, rows_.block}, tile_axes()})});
    const int task = transformer_.merge(concatenated({batch_, {columns_.block, rows_.block}}));
    if (work >= 8 * least_shard_work) transformer_.bind(task, Mode::shard);

    keep_sums_in_scratch(chunk_);
    if (transformer_.extent(columns_.tile) > 1 || !is_plain_load(factor(rows_))) {
      rows_follow_depth ? pack_row_tiles() : pack_row_block();
    }
    if (transformer_.extent(rows_.tile) > 1) {
      pack_columns(plain_columns);
    } else if (columns_are_transposed_) {
      transformer_.bind(transformer_.split(depth_, cache_line, Tail::peel), Mode::unrolled);
      transformer_.bind(columns_.tile, Mode::peeled);
    } else if (columns_lie_in_rows) {
      stream_rows();
    }
    transformer_.bind(columns_.lane, Mode::vector);
    transformer_.bind(columns_.unrolled, Mode::unrolled);
    transformer_.bind(rows_.unrolled, Mode::unrolled);
    return std::move(transformer_);
  }

 private:
  int64_t extent(const Side& side) const { return transformer_.extent(side.block); }

  /// Each sum has its own copy of the epilogue. A long one takes seconds to compile, which a small product never
  /// repays.
  int64_t most_sums() const {
    const double multiplies = size(batch_) * size({rows_.block, columns_.block}) * size({chunk_, depth_});
    const bool wasteful = multiplies < 1e6 && topological_order(transformer_.kernel()).size() > long_epilogue;
    return wasteful ? 3 : target_.vector_registers;
  }

  double size(const Axes& axes) const { return static_cast<double>(transformer_.extent(axes)); }
  UOp factor(const Side& side) const { return find_product(transformer_.kernel())[side.factor]; }
  Axes tile_axes() const { return {rows_.tile, columns_.tile, columns_.unrolled, rows_.unrolled, columns_.lane}; }

  double load_cost(const Side& side, int axis) const {
    return access_cost(factor(side), Op::Load, transformer_.range(axis), lanes_);
  }

  static bool is_plain_load(const UOp& value) {
    return value.is(Op::Load) && value[2].is(Op::Const) && find_divisions(value).empty();
  }

  /// Whether each step of K reads runs of memory.
  bool lies_in_rows(const Side& side) const {
    const UOp column = transformer_.range(side.block);
    const auto moves = [&](const UOp& division) { return depends_on(division, column); };
    return column && load_cost(side, side.block) < 1 && std::ranges::none_of(find_divisions(factor(side)), moves);
  }

  /// The factor is used once, so it is read as it lies: a few whole rows at a time. Unrolled, those share whatever they
  /// have in common, such as a word of packed weights.
  void stream_rows() {
    if (transformer_.extent(depth_) > 4 * streams) {
      const bool shares = !find_divisions(factor(columns_)).empty();
      const int step = transformer_.split(depth_, streams, shares ? Tail::peel : Tail::clamp);
      if (transformer_.extent(columns_.tile) > 1) keep_sums_in_scratch(depth_);
      if (shares) transformer_.bind(step, Mode::unrolled);
    }
    transformer_.bind(columns_.tile, Mode::peeled);
  }

  /// Blocks are as large as the caches allow, then smaller until they share out evenly among the cores.
  void split_into_tiles(double work) {
    const int64_t width = tile_.vectors * lanes_;
    const int64_t panel_bytes = transformer_.extent(depth_) * width * size_of(factor(columns_).dtype());
    const int64_t row_tiles = divide_up(extent(rows_), tile_.rows), column_tiles = divide_up(extent(columns_), width);
    int64_t down = divide_up(extent(rows_), tallest_block + tile_.rows);
    const int64_t panels = std::clamp<int64_t>(target_.level2_bytes / 2 / panel_bytes, 1, 32);
    int64_t across =
        row_tiles > 1 ? divide_up(column_tiles, panels) : divide_up(extent(columns_), widest_unpacked_block);
    const int64_t cores = std::min<int64_t>(target_.processors, static_cast<int64_t>(work / (4 * least_shard_work)));
    const auto is_uneven = [&] {
      const int64_t tasks = transformer_.extent(batch_) * down * across;
      return cores > 1 && tasks * 10 < divide_up(tasks, cores) * cores * 9;
    };
    while (is_uneven() && (down < row_tiles || across < column_tiles)) {
      const bool taller = extent(rows_) / down > extent(columns_) / across;
      ++(across == column_tiles || (taller && down < row_tiles) ? down : across);
    }
    rows_.tile = transformer_.split(rows_.block, divide_up(row_tiles, down) * tile_.rows, Tail::clamp);
    rows_.unrolled = transformer_.split(rows_.tile, tile_.rows);
    columns_.tile = transformer_.split(columns_.block, divide_up(column_tiles, across) * width, Tail::clamp);
    columns_.unrolled = transformer_.split(columns_.tile, width);
    columns_.lane = transformer_.split(columns_.unrolled, lanes_);
  }

  /// Afterwards the sides name the loops that multiply; the ones that they named before run the epilogue.
  void keep_sums_in_scratch(int ordered_axis) {
    const auto moved = transformer_.attempt(StageSums{ordered_axis, tile_axes()});
    if (!moved) return;
    transformer_.apply(Reorder{{rows_.tile, rows_.unrolled, columns_.tile, columns_.unrolled, columns_.lane}});
    transformer_.bind(columns_.lane, Mode::vector);
    const Axes& axes = *moved;
    rows_.tile = axes[0], columns_.tile = axes[1], columns_.unrolled = axes[2];
    rows_.unrolled = axes[3], columns_.lane = axes[4];
  }

  void pack_columns(bool plain) {
    const bool gathered = load_cost(columns_, columns_.lane) > 1;
    const auto copy =
        transformer_.attempt(StageFactor{columns_.factor, {columns_.tile, depth_, columns_.unrolled, columns_.lane}});
    if (!copy) return;
    const int panel = (*copy)[0], depth = (*copy)[1], vector = (*copy)[2], lane = (*copy)[3];
    // Each order reads memory in long runs, and few at a time. Otherwise a panel's indices are computed just once.
    if (gathered) transformer_.apply(Reorder{{vector, depth}});
    if (!gathered && plain) transformer_.apply(Reorder{{depth, panel}});
    transformer_.bind(lane, Mode::vector);
    if (!gathered) transformer_.bind(vector, Mode::unrolled);
    if (columns_are_transposed_) {
      transformer_.bind(transformer_.split(depth, cache_line, Tail::peel), Mode::unrolled);
      transformer_.bind(panel, Mode::peeled);
    }
  }

  /// For a factor that is contiguous along K: one tile at a time, just before it is used.
  void pack_row_tiles() {
    const auto copy = transformer_.attempt(StageFactor{rows_.factor, {rows_.unrolled, depth_}, Space::thread, lanes_});
    if (!copy) return;
    const int row = (*copy)[0], depth = (*copy)[1], lane = transformer_.split(depth, lanes_, Tail::peel);
    transformer_.apply(Reorder{{depth, row}});
    transformer_.bind(lane, Mode::vector);
    transformer_.bind(row, Mode::unrolled);
  }

  /// For a transposed factor: the whole block, since a tile would use a fraction of each cache line.
  void pack_row_block() {
    const auto copy = transformer_.attempt(StageFactor{rows_.factor, {rows_.tile, depth_, rows_.unrolled}});
    if (!copy) return;
    const int tile = (*copy)[0], depth = (*copy)[1], step = transformer_.split(depth, 4, Tail::clamp);
    transformer_.apply(Reorder{{depth, tile, step}});
    transformer_.bind((*copy)[2], Mode::unrolled);
  }

  Transformer transformer_;
  const Target& target_;
  int lanes_;
  Axes batch_;
  int chunk_, depth_;
  Side rows_{}, columns_{};
  RegisterTile tile_;
  bool columns_are_transposed_;
};

}  // namespace

void cpu_contraction(Transformer& transformer, const Target& target) {
  const ContractionAxes axes = contraction_axes(transformer.kernel());
  if (axes.own[0].empty() && axes.own[1].empty()) return cpu_loops(transformer, target);  // nothing is used twice
  Recipe usual(transformer, target, 1), transposed(transformer, target, 0);
  transformer = std::move(transposed.cost() < usual.cost() ? transposed : usual).run();
}

}  // namespace mind::codegen
