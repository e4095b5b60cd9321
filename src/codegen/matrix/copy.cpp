#include "codegen/matrix/copy.h"

#include <numeric>

#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {

using namespace uop;

TileCopy::TileCopy(UOp value, UOp outer, UOp inner, const Tile& shape, const Target& target, UOp limit)
    : value_(std::move(value)),
      outer_(std::move(outer)),
      inner_(std::move(inner)),
      limit_(std::move(limit)),
      shape_(shape),
      rounds_(shape.dtype == f32 && target.matrix_unit == Target::MatrixUnit::warpgroup) {
  const UOp read = as_load(value_);
  if (!read) return;
  if (target.matrix_unit == Target::MatrixUnit::warpgroup && !limit_) array_ = map_tiles(read, outer_, inner_, shape);
  way_ = array_ ? mapped : !rounds_ && moves_runs(read, inner_, shape.run()) ? asynchronous : computed;
}

void TileCopy::start(Script& script, const Tile& tile, const Origin& origin, const UOps& barrier) const {
  if (way_ == mapped) return copy_panels(script, tile, origin, barrier);
  way_ == asynchronous ? copy_runs(script, tile, origin) : compute_runs(script, tile, origin);
}

void TileCopy::copy_panels(Script& script, const Tile& tile, const Origin& origin, const UOps& barrier) const {
  for (int64_t column = 0; column < tile.inner; column += tile.line()) {
    Places places = origin.fixed;
    places.insert(places.end(), {{outer_, origin.outer}, {inner_, origin.inner + column}});
    UOps operands{tile.memory, tile.plain_address(index(0), index(column)), array_->map, barrier[0], barrier[1]};
    const UOp coordinates = placed(array_->coordinates, places);
    operands.insert(operands.end(), coordinates.sources().begin(), coordinates.sources().end());
    script.run({Intrinsic::copy_tile}, operands);
  }
}

TileCopy::Share TileCopy::share(const Script& script, const Tile& tile, const Origin& origin, const UOp& turn) const {
  constexpr int64_t runs = line_bytes / run_bytes, rows = team_threads / runs;
  const UOp row = turn % (tile.outer / rows) * rows + floor_div(script.member(), runs);
  const UOp column = floor_div(turn, tile.outer / rows) * tile.line() + script.member() % runs * tile.run();
  return {tile.address(row, column), {outer_, origin.outer + row, limit_}, {inner_, origin.inner + column}};
}

void TileCopy::copy_runs(Script& script, const Tile& tile, const Origin& origin) const {
  const UOp read = as_load(value_);
  for (int64_t turn = 0; turn < turns(); ++turn) {
    const auto [address, row, column] = share(script, tile, origin, index(turn));
    Places places = origin.fixed;
    places.insert(places.end(), {row, column});
    const UOp source = placed(tuple({read[1], read[2]}), places);
    const UOp present = source[1] & (row.position < row.end()) & (column.position < column.end());
    const UOp count =
        is_multiple(column.end(), tile.run()) ? index(tile.run()) : minimum(column.end() - column.position, tile.run());
    script.run({Intrinsic::copy_async}, {tile.memory, address, read[0], source[0], index(run_bytes),
                                         where(present, count * size_of(tile.dtype), 0)});
  }
}

/// A few runs at a time, whose loads are all in flight before any is needed.
void TileCopy::compute_runs(Script& script, const Tile& tile, const Origin& origin) const {
  const int64_t together = std::gcd(turns(), 32 / tile.run());
  script.repeat(turns() / together, [&](const UOp& round) {
    const UOp memory = script.now(tile.memory);
    UOps stores;
    for (int64_t turn = 0; turn < together; ++turn) {
      const auto [address, row, column] = share(script, tile, origin, round * together + turn);
      for (int64_t i = 0; i < tile.run(); ++i) {
        UOp value = placed_or_zero(value_, origin.fixed, {row, column + i});
        if (rounds_) value = bitcast(machine_value({Intrinsic::round_to_tf32}, u32, {value}), f32);
        stores.push_back(store(memory, address + i, value, boolean(true)));
      }
    }
    script.add(group(find_all(group(stores), Op::Load)));
    script.add(group(stores));
  });
}

}  // namespace mind::codegen
