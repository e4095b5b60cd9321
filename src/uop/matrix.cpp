#include "uop/matrix.h"

#include <algorithm>
#include <cmath>

namespace mind::uop {
namespace {

constexpr int64_t most_slots = 8;
/// For the barriers, and the alignment after them.
constexpr int64_t reserved_bytes = 3 << 10;

// For one processor of an H100 in one cycle.
constexpr double multiplied_bytes = 4096, shared_bytes = 128, cached_bytes = 54, instructions = 100;
/// Of waiting for the first slot, and for the last product.
constexpr double tile_latency = 600;

double ceiling_of(int64_t count, int64_t each) {
  return std::ceil(static_cast<double>(count) / static_cast<double>(each));
}

int64_t whole_bytes(const Tiling& tiling) { return 2 * tiling.strips * strip_rows * tiling.columns * 2; }

}  // namespace

std::vector<Tiling> tilings(const Target& target) {
  // Warps also need registers for the factors, and cannot take any from the team that copies.
  const int64_t most_sums = target.matrix_unit == Target::MatrixUnit::warpgroup ? 256 : 128;
  std::vector<Tiling> all;
  for (const bool alternates : {false, true}) {
    for (const int64_t strips : {1, 2}) {
      for (const int64_t columns : {256, 192, 128, 96, 64, 32, 16}) {
        const Tiling tiling{strips, columns, alternates};
        const int64_t staged_bytes = 2 * strip_rows * staged_columns(columns, target) * 4;
        if (strips * columns <= most_sums && slots_for(tiling, staged_bytes, target) >= 2) all.push_back(tiling);
      }
    }
  }
  return all;
}

int64_t staged_columns(int64_t columns, const Target& target) {
  return std::min<int64_t>(columns & -columns, target.workgroup_bytes > 200 << 10 ? 64 : 32);
}

int64_t slots_for(const Tiling& tiling, int64_t staged_bytes, const Target& target) {
  const int64_t slot_bytes = (tiling.rows() + tiling.columns) * line_bytes;
  return std::min((target.workgroup_bytes - staged_bytes - reserved_bytes) / slot_bytes, most_slots);
}

bool stores_whole(const Tiling& tiling, int64_t lines, const Target& target) {
  return target.matrix_unit == Target::MatrixUnit::warpgroup && 2 * tiling.columns % line_bytes == 0 &&
         slots_for(tiling, whole_bytes(tiling), target) >= (lines > 32 ? 4 : 3);
}

double estimated_cycles(const ProductSize& size, const Tiling& tiling, const Target& target) {
  const auto rows = static_cast<double>(tiling.rows()), columns = static_cast<double>(tiling.columns);
  // A warpgroup reads the columns once for each strip, and a warp once for all of its strips.
  const double readers =
      rows / static_cast<double>(target.matrix_unit == Target::MatrixUnit::warpgroup ? strip_rows : 16 * tiling.strips);
  const double fetching = (rows + columns) / cached_bytes;
  const double slowest =
      std::max({rows * columns / multiplied_bytes, (rows + readers * columns) / shared_bytes, fetching});
  // Even hidden by the products, fetching takes power, and so lowers the clock.
  const double lines = ceiling_of(size.depth * size.element_bytes, line_bytes);
  const bool whole = size.is_plain && stores_whole(tiling, static_cast<int64_t>(lines), target);
  const bool starves = whole && slots_for(tiling, whole_bytes(tiling), target) < 4;
  const double products = lines * line_bytes * (0.65 * slowest + 0.5 * fetching) * (starves ? 1.12 : 1);
  const double work = size.epilogue + (whole ? 0 : 12);
  const double epilogue = tile_latency + rows * columns * work / instructions * (tiling.alternates ? 1.5 : 1);
  const double tiles =
      static_cast<double>(size.batch) * ceiling_of(size.rows, tiling.rows()) * ceiling_of(size.columns, tiling.columns);
  const double waves = std::ceil(tiles / target.processors);
  if (!tiling.alternates) return waves * (products + epilogue);
  return (waves - 1) * std::max(products * 1.05, (products + epilogue) / 2) + products * 1.05 + epilogue;
}

int64_t largest_divisor(int64_t number, int64_t most) {
  int64_t divisor = std::clamp<int64_t>(most, 1, std::max<int64_t>(number, 1));
  while (number % divisor != 0) --divisor;
  return divisor;
}

}  // namespace mind::uop
