#include "codegen/matrix/epilogue.h"

#include <algorithm>

#include "codegen/lower/passes.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t piece_rows = 16, floats_in_a_run = run_bytes / 4;

/// Where stores can't be wide, neighbouring threads take neighbouring columns instead.
int64_t best_run(const UOp& effects, const UOp& column) {
  int64_t run = floats_in_a_run;
  for (const UOp& write : find_all(effects, Op::Store)) {
    const int64_t own = size_of(write[0].dtype()) < 4 ? 2 * floats_in_a_run : floats_in_a_run;
    if (!moves_runs(write, column, own)) return 1;
    run = std::max(run, own);
  }
  return run;
}

std::optional<MappedArray> map_results(const UOp& write, const UOp& row, const UOp& column) {
  constexpr int64_t any_width = 768;  // a multiple of each tiling's
  return map_tiles(load(write[0], write[1], write[3]), row, column, {write[0].dtype(), piece_rows, any_width});
}

}  // namespace

StagedEpilogue::StagedEpilogue(Script& script, const Target& target, UOp effects, const UOp& column, int64_t columns,
                               int64_t teams)
    : script_(script),
      effects_(std::move(effects)),
      width_(staged_columns(columns, target)),
      run_(best_run(effects_, column)),
      staging_(script.scratch(f32, Space::workgroup, teams * strip_rows * width_)) {}

/// Runs trade places so that no banks conflict, either for the pairs that go in or for the runs that come out.
UOp StagedEpilogue::address(const UOp& team, const UOp& row, const UOp& column) const {
  const int64_t runs = width_ / floats_in_a_run;
  const UOp run = simplify(floor_div(column, floats_in_a_run));
  const UOp trade = simplify((row % 4 * 2 + (runs > 8 ? floor_div(run, 8) : row % 2)) % runs);
  return (team * strip_rows + script_.warp() * piece_rows + row) * width_ + (run ^ trade) * floats_in_a_run +
         column % floats_in_a_run;
}

void StagedEpilogue::stage(const Sums& sums, const UOp& team, int64_t piece) const {
  for (int64_t sum = 0; sum < width_ / 2; sum += 2) {
    const int64_t own = piece * width_ / 2 + sum;
    const UOp pair = stack({script_.read(sums.registers, own), script_.read(sums.registers, own + 1)});
    script_.write(staging_, address(team, sums.row_in_warp(sum), sums.column(sum)), pair);
  }
}

void StagedEpilogue::finish(const UOp& team, const Places& fixed, const Place& row, const Place& column,
                            bool whole_runs) const {
  const auto effects_at = [&](const UOp& sum, const UOp& down, const UOp& across) {
    Places within = fixed, checked{row + down};
    (whole_runs ? within : checked).push_back(column + across);
    return placed(substitute(effects_, {{finished_sum(), sum}}), within, checked);
  };
  const int64_t turns = piece_rows * width_ / warp_threads / run_, read = std::min(run_, floats_in_a_run);
  if (!whole_runs && run_ > 1) {
    return script_.repeat(turns * run_, [&](const UOp& turn) {
      const UOps at = unflatten(turn * warp_threads + script_.lane(), {index(piece_rows), index(width_)});
      script_.add(effects_at(script_.read(staging_, address(team, at[0], at[1])), at[0], at[1]));
    });
  }
  UOps effects;
  for (int64_t turn = 0; turn < turns; ++turn) {
    const UOps at = unflatten((turn * warp_threads + script_.lane()) * run_, {index(piece_rows), index(width_)});
    for (int64_t first = 0; first < run_; first += read) {
      const UOp sums = script_.read(staging_, address(team, at[0], at[1] + first), static_cast<int>(read));
      for (int lane = 0; lane < read; ++lane)
        effects.push_back(effects_at(extract(sums, lane), at[0], at[1] + first + lane));
    }
  }
  script_.add(group(find_all(group(effects), Op::Load)));
  script_.add(group(effects));
}

void StagedEpilogue::run(const Sums& sums, const UOp& team, const Places& fixed, const Place& row,
                         const Place& column) const {
  const int64_t across = sums.columns / width_;
  script_.repeat(sums.strips * across, [&](const UOp& piece) {
    for (int64_t each = 0; each < sums.strips * across; ++each) {
      script_.when(equal(piece, each), [&] { stage(sums, team, each); });
    }
    script_.run({Intrinsic::sync_subgroup});
    const Place down = row + (floor_div(piece, across) * strip_rows + script_.warp() * piece_rows);
    const Place along = column + piece % across * width_;
    script_.when(
        along.position + width_ <= along.end(), [&] { finish(team, fixed, down, along, true); },
        [&] { finish(team, fixed, down, along, false); });
    script_.run({Intrinsic::sync_subgroup});
  });
}

bool MappedEpilogue::suits(const UOp& effects, const UOp& row, const UOp& column) {
  const UOps stores = find_all(effects, Op::Store);
  const auto is_of_each_element = [&](const UOp& read) { return depends_on(read, row) && depends_on(read, column); };
  return stores.size() == 1 && (stores[0][0].dtype() == f16 || stores[0][0].dtype() == bf16) &&
         std::ranges::none_of(find_all(effects, Op::Load), is_of_each_element) && map_results(stores[0], row, column);
}

MappedEpilogue::MappedEpilogue(Script& script, const UOp& effects, const UOp& row, const UOp& column,
                               const Tiling& tiling, int64_t teams)
    : script_(script),
      value_(find_all(effects, Op::Store)[0][2]),
      tiling_(tiling),
      array_(map_results(find_all(effects, Op::Store)[0], row, column).value()),
      words_(script.scratch(u32, Space::workgroup, teams * tiling.strips * strip_rows * tiling.columns / 2,
                            tile_alignment)) {}

Tile MappedEpilogue::tile(const UOp& team, int64_t strip) const {
  const UOp row = (team * tiling_.strips + strip) * strip_rows + script_.warp() * piece_rows;
  return {u32, piece_rows, tiling_.columns / 2, words_, row * (tiling_.columns / 2)};
}

void MappedEpilogue::run(const Sums& sums, const UOp& team, const Places& fixed, const Place& row,
                         const Place& column) const {
  end();
  script_.run({Intrinsic::sync_subgroup});
  const auto result = [&](int64_t sum) {
    const UOp value = substitute(value_, {{finished_sum(), script_.read(sums.registers, sum)}});
    const UOp narrow = placed(value, fixed, {row + sums.row(sum), column + sums.column(sum)});
    return narrow.is(Op::Cast) && narrow[0].dtype() == f32 ? narrow[0] : cast(narrow, f32);
  };
  for (int64_t sum = 0; sum < sums.count(); sum += 2) {
    const UOp address =
        tile(team, sum / sums.in_a_strip()).address(sums.row_in_warp(sum), floor_div(sums.column(sum), 2));
    script_.write(words_, address,
                  machine_value({Intrinsic::round_pair, value_.dtype()}, u32, {result(sum), result(sum + 1)}));
  }
  script_.run({Intrinsic::publish});
  script_.run({Intrinsic::sync_subgroup});
  for (int64_t strip = 0; strip < sums.strips; ++strip) {
    const Place down = row + (strip * strip_rows + script_.warp() * piece_rows);
    script_.when((script_.lane() < 1) & (down.position < down.end()), [&] {
      for (int64_t first = 0; first < sums.columns; first += line_bytes / 2) {
        UOps operands{array_.map, words_, tile(team, strip).plain_address(index(0), index(first / 2))};
        const UOp coordinates = placed(array_.coordinates, fixed, {down, column + first});
        operands.insert(operands.end(), coordinates.sources().begin(), coordinates.sources().end());
        script_.run({Intrinsic::store_tile}, operands);
      }
    });
  }
}

void MappedEpilogue::end() const {
  script_.when(script_.lane() < 1, [&] { script_.run({Intrinsic::await_stores}); });
}

}  // namespace mind::codegen
