// Many small products side by side, one in each lane: a depthwise convolution whose channels are innermost.
#include <algorithm>

#include "codegen/opt/analysis.h"
#include "codegen/opt/recipes.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// The taps of a 5 x 5 filter, and a few more.
constexpr int64_t most_taps = 28;

}  // namespace

bool cpu_depthwise(Transformer& transformer, const Target& target) {
  const ContractionAxes axes = contraction_axes(transformer.kernel());
  const int lanes = vector_lanes(transformer.kernel(), target);
  const UOps image = find_all(find_product(transformer.kernel())[axes.own[0].empty() ? 1 : 0], Op::Load);
  const auto is_contiguous = [&](int axis) {
    const auto runs_along = [&](const UOp& load) { return stride_of(load, transformer.range(axis)) == 1; };
    return 2 * transformer.extent(axis) >= lanes && std::ranges::any_of(image, runs_along);
  };
  const auto channels = std::ranges::find_if(axes.batch, is_contiguous);
  if (channels == axes.batch.end() || (!axes.own[0].empty() && !axes.own[1].empty())) return false;

  Transformer trial = transformer;
  const int line = trial.split(*channels, std::max<int64_t>(cache_line, lanes)), lane = trial.split(line, lanes);
  Axes outer = axes.batch, inner = concatenated({axes.own[0], axes.own[1]});
  if (!trial.attempt(Reorder{concatenated({outer, inner, {line, lane}})}) || !trial.attempt(Bind{lane, Mode::vector})) {
    return false;
  }
  // Unrolled taps are loaded once for all the pixels of a task. In the filters' gradient they are sums in registers.
  const bool sums_taps = trial.extent({axes.chunk, axes.depth}) <= most_taps;
  if (sums_taps) trial.attempt(Bind{axes.depth, Mode::unrolled});
  while (sums_taps && inner.size() > 1 && trial.extent(outer) < 4 * int64_t{target.processors}) {
    outer.push_back(inner.front());
    inner.erase(inner.begin());
  }
  if (!sums_taps && trial.extent(inner) <= most_taps) {
    for (const int axis : inner) trial.attempt(Bind{axis, Mode::unrolled});
  }
  if (sums_taps) trial.attempt(Bind{line, Mode::unrolled});
  const int task = trial.merge(outer);
  if (count_work(transformer.kernel()) >= 2 * least_shard_work) trial.attempt(Bind{task, Mode::shard});
  transformer = std::move(trial);
  return true;
}

}  // namespace mind::codegen
