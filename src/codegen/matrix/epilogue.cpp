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

}  // namespace

Epilogue::Epilogue(Script& script, const Target& target, UOp effects, const UOp& column, int64_t columns, int64_t teams)
    : script_(script),
      effects_(std::move(effects)),
      width_(staged_columns(columns, target)),
      run_(best_run(effects_, column)),
      staging_(script.scratch(f32, Space::workgroup, teams * strip_rows * width_)) {}

/// Runs trade places so that no banks conflict, either for the pairs that go in or for the runs that come out.
UOp Epilogue::address(const UOp& team, const UOp& row, const UOp& column) const {
  const int64_t runs = width_ / floats_in_a_run;
  const UOp run = simplify(floor_div(column, floats_in_a_run));
  const UOp trade = simplify((row % 4 * 2 + (runs > 8 ? floor_div(run, 8) : row % 2)) % runs);
  return (team * strip_rows + script_.warp() * piece_rows + row) * width_ + (run ^ trade) * floats_in_a_run +
         column % floats_in_a_run;
}

void Epilogue::stage(const Sums& sums, const UOp& team, int64_t piece) const {
  for (int64_t sum = 0; sum < width_ / 2; sum += 2) {
    const int64_t own = piece * width_ / 2 + sum;
    const UOp pair = stack({script_.read(sums.registers, own), script_.read(sums.registers, own + 1)});
    script_.write(staging_, address(team, sums.row_in_warp(sum), sums.column(sum)), pair);
  }
}

void Epilogue::finish(const UOp& team, const Places& fixed, const Place& row, const Place& column,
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

void Epilogue::run(const Sums& sums, const UOp& team, const Places& fixed, const Place& row,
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

}  // namespace mind::codegen
