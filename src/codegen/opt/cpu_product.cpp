#include "codegen/opt/cpu_product.h"

#include <algorithm>

#include "codegen/opt/analysis.h"
#include "codegen/opt/recipes.h"
#include "uop/build.h"
#include "uop/loops.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// Each row that is not at a fixed distance from the first needs a register for its address.
constexpr int64_t most_addresses = 8;
/// In elements. A longer stride crowds the few cache sets that it meets, and is more than a prefetcher follows.
constexpr int64_t longest_stride = 128;
constexpr int64_t short_depth = 32;
/// In bytes. Rows at a multiple of it fall into too few sets of the cache to stay there.
constexpr int64_t crowded_pitch = 1024;
constexpr int64_t most_unpacked_rows = 64;
/// Cycles for each element.
constexpr double cost_of_reading = 0.15, cost_of_copying = 1, cost_of_transposing = 0.2;

bool is_plain_load(const UOp& value) { return value.is(Op::Load) && value[2].is(Op::Const); }

}  // namespace

CpuProduct::CpuProduct(Transformer given, const Target& target, int wide) : transformer(std::move(given)) {
  size.lanes = vector_lanes(transformer.kernel(), target);
  merge_sides(wide);
  size = {.batch = transformer.extent(batch),
          .rows = transformer.extent(rows.block),
          .columns = transformer.extent(columns.block),
          .depth = transformer.extent({chunk, depth}),
          .lanes = size.lanes,
          .element_bytes = size_of(factor(columns).dtype())};
  row_periods_ = periods(rows, rows.block), column_periods_ = periods(columns, columns.block);
  rows_lie = classify_rows(), columns_lie = classify_columns();
  reading = choose_reading(target);
  stores_across = store_cost(columns) > 1 && store_cost(rows) < 1 && size.rows >= size.lanes;

  const auto tiles = register_tiles(size, target, [&](const RegisterTile& at) { return suits(at); });
  std::vector<int64_t> ranks;
  while (ranks.size() < std::min<size_t>(tiles.size(), 6)) ranks.push_back(std::ssize(ranks));
  tile = tiles.at(transformer.choose("register_tile", 0, ranks));
}

void CpuProduct::merge_sides(int wide) {
  const ContractionAxes axes = contraction_axes(transformer.kernel());
  const Axes &tall_axes = axes.own.at(1 - wide), &wide_axes = axes.own.at(wide);
  batch = axes.batch, chunk = axes.chunk, depth = axes.depth;
  transformer.apply(Reorder{concatenated({batch, tall_axes, wide_axes})});
  rows = {1 - wide, transformer.merge(tall_axes)};
  // Columns that aren't contiguous in the result, such as a convolution's images, count as a batch.
  Axes runs = merge_contiguous(transformer, wide_axes, true), kept;
  while (!runs.empty() && transformer.extent(kept) < 4 * size.lanes) {
    kept.insert(kept.begin(), runs.back());
    runs.pop_back();
  }
  columns = {wide, transformer.merge(kept)};
  batch.insert(batch.end(), runs.begin(), runs.end());
}

UOp CpuProduct::factor(const Side& side) const { return find_product(transformer.kernel())[side.factor]; }

double CpuProduct::load_cost(const Side& side, int axis) const {
  return access_cost(factor(side), Op::Load, transformer.range(axis), size.lanes);
}

double CpuProduct::store_cost(const Side& side) const {
  return access_cost(transformer.kernel(), Op::Store, transformer.range(side.block), size.lanes);
}

/// The divisors at whose multiples the factor's indices jump as the axis moves; 1 for one that is symbolic.
std::vector<int64_t> CpuProduct::periods(const Side& side, int axis) const {
  std::vector<int64_t> divisors;
  for (const UOp& division : find_divisions(factor(side))) {
    if (axis >= 0 && division.axes()[axis]) divisors.push_back(integer_of(division[1]).value_or(1));
  }
  return divisors;
}

Rows CpuProduct::classify_rows() const {
  const UOp value = factor(rows);
  // No table of offsets can replace a division that moves with both, which each row would repeat at each step of K.
  const auto is_tangled = [&](const UOp& division) {
    return depth >= 0 && rows.block >= 0 && division.axes()[depth] && division.axes()[rows.block];
  };
  // A window's elements lie near each other, however its indices jump.
  const bool is_near =
      !periods(rows, depth).empty() || std::abs(stride_of(value, transformer.range(depth))) <= longest_stride;
  if (is_plain_load(value) &&
      (size.depth <= short_depth || (is_near && std::ranges::none_of(find_divisions(value), is_tangled)))) {
    return Rows::in_place;
  }
  return load_cost(rows, depth) <= load_cost(rows, rows.block) ? Rows::along_depth : Rows::across_depth;
}

Columns CpuProduct::classify_columns() const {
  const UOp value = factor(columns);
  if (load_cost(columns, columns.block) > 1) {
    return load_cost(columns, depth) < 1 ? Columns::transposed : Columns::scattered;
  }
  const int64_t pitch = std::abs(stride_of(value, transformer.range(depth)));
  const auto is_pitch = [&](int64_t period) { return period == pitch; };
  if (is_plain_load(value) && periods(columns, depth).empty() && pitch > 0 && pitch % size.lanes == 0 &&
      pitch <= 4 * size.lanes && std::ranges::all_of(column_periods_, is_pitch)) {
    return Columns::in_panels;
  }
  return column_periods_.empty() && size.columns > 1 ? Columns::in_rows : Columns::scattered;
}

Reading CpuProduct::choose_reading(const Target& target) const {
  if (columns_lie == Columns::in_panels) return Reading::in_place;
  const int64_t tallest =
      columns_lie == Columns::in_rows ? (target.vector_registers - 3) / 2 : target.vector_registers / 2;
  const UOp value = factor(columns);
  const int64_t pitch = stride_of(value, transformer.range(depth)) * size.element_bytes;
  const bool cached = size.depth * size.columns * size.element_bytes <= target.level2_bytes;
  if (columns_lie == Columns::in_rows && is_plain_load(value) && periods(columns, depth).empty() && cached &&
      pitch % crowded_pitch != 0 &&
      transformer.choose("in_place", size.rows <= most_unpacked_rows ? 1 : 0, {0, 1}) != 0) {
    return Reading::in_place;
  }
  const bool gathers = columns_lie == Columns::scattered;
  return size.rows <= (gathers ? 4 : tallest) ? Reading::streamed : Reading::packed;
}

bool CpuProduct::suits(const RegisterTile& candidate) const {
  const int64_t height = candidate.rows, width = candidate.vectors * size.lanes;
  const auto keeps_distance = [&](int64_t period) { return period % height == 0; };
  if (reading == Reading::streamed) {
    // Converting or transposing takes registers. Each transposed lane is a stream, and a cache follows only a few.
    const int64_t most = columns_lie == Columns::transposed ? 1 : is_plain_load(factor(columns)) ? 8 : 4;
    return height == size.rows && candidate.vectors <= most;
  }
  if (height > size.rows) return false;
  if (height > most_addresses &&
      (candidate.vectors > 2 || size.rows % height != 0 || !std::ranges::all_of(row_periods_, keeps_distance))) {
    return false;
  }
  const auto is_whole = [&](int64_t period) { return period % width == 0; };
  return columns_lie != Columns::in_panels || std::ranges::all_of(column_periods_, is_whole);
}

TaskCosts CpuProduct::costs() const {
  const double packing = reading == Reading::packed ? cost_of_copying : cost_of_reading;
  const double gathering = packing + 2 * load_cost(columns, columns.block);
  const double row_copy = cost_of_copying + 2 * std::min(load_cost(rows, depth), load_cost(rows, rows.block) + 0.25);
  return {.column = columns_lie == Columns::in_panels    ? cost_of_reading
                    : columns_lie == Columns::transposed ? packing + cost_of_transposing
                                                         : gathering,
          .row = rows_lie == Rows::in_place ? cost_of_reading : row_copy,
          .packs_rows = rows_lie != Rows::in_place,
          .keeps_sums = stores_across,
          .block_columns = size.columns};
}

double CpuProduct::cost() const {
  const TaskCosts each = costs();
  const auto height = static_cast<double>(size.rows), width = static_cast<double>(size.columns);
  const double storing = stores_across ? cost_of_copying + cost_of_transposing : store_cost(columns);
  const double step = tile.cycles + each.column * width + each.row * height;
  return static_cast<double>(size.batch) * (static_cast<double>(size.depth) * step + height * width * storing);
}

}  // namespace mind::codegen
