// Drawing positions in proportion to their weights.
#include <cmath>

#include "mind/cond.h"
#include "mind/elementwise.h"
#include "mind/random.h"
#include "mind/reductions.h"
#include "mind/sort.h"
#include "tensor/check.h"
#include "tensor/faults.h"
#include "tensor/operations/movement.h"
#include "tensor/operations/ordering.h"
#include "tensor/operations/random.h"
#include "tensor/promotion.h"
#include "uop/polynomial.h"
#include "uop/print.h"

namespace mind {

using namespace detail;

namespace {

/// So many choices usually hold all the probability that `top_p` asks for.
constexpr int64_t likeliest = 128;

/// The extent of the last axis.
UOp checked_choices(const char* operation, const Tensor& weights) {
  const UOp x = graph_of(weights);
  require_float(operation, x);
  UOp choices = x.shape()[real_axis(operation, x, -1)];
  if (uop::equals(choices, 0)) fail<ShapeError>("{}: {} has nothing to draw from", operation, shape_text(x));
  return choices;
}

void report_unless(const char* operation, const Tensor& valid) {
  const UOp invalid = graph_of(~valid);
  report_unless_in_range(operation, invalid, uop::index(0), device_of(invalid));
}

Tensor precise(const Tensor& x) { return x.cast(x.device().widest_float()); }

/// In [0, 1), and fine enough for the least likely of many choices.
Tensor fractions(const Tensor& like, const UOp& per_row) {
  const UOp x = graph_of(like);
  UOps shape = x.shape();
  shape.back() = per_row;
  check_size("multinomial", shape);
  return result("multinomial", uniform(shape, widest_float(device_of(x)), device_of(x)));
}

/// Weights that are at most 1 as integers, so that their totals never fall and a weight of 0 is never drawn, whatever
/// the order of summation. Their scale depends on nothing but the number of `choices`.
Tensor as_integers(const Tensor& weights, const UOp& choices) {
  const UOp x = graph_of(weights);
  const UOp unit = uop::cast(uop::floor_div(int64_t{1} << 53, uop::cast(choices, i64)), x.dtype());
  return result("multinomial", uop::cast(x * unit, i64));
}

/// Positions among those whose running totals are within `total`.
Tensor drawn_from(const Tensor& totals, const Tensor& total, const Tensor& fraction) {
  const Tensor target = minimum((fraction * precise(total)).cast(i64), total - 1);
  // For one draw, counting is a smaller kernel than searching, and costs no more than the totals did.
  return fraction.size(-1) == 1 ? sum(totals <= target, -1, true) : searchsorted(totals, target, {.right = true});
}

}  // namespace

Tensor multinomial(const Tensor& weights, const Dim& count, const MultinomialOptions& options) {
  const UOp choices = checked_choices("multinomial", weights), draws = checked_shape("multinomial", {count})[0];
  if (!options.replacement && !uop::proves_less(draws - 1, choices)) {
    fail<ShapeError>("multinomial: cannot draw {} of {} without replacement", to_string(draws), to_string(choices));
  }
  const Tensor wide = precise(weights.detach()), relative = wide / max(wide, -1, true);
  const Tensor enough = sum(wide > 0, -1) >= (options.replacement ? Dim(1) : count);
  report_unless("multinomial", enough & all((wide >= 0) & isfinite(wide), -1));
  if (options.replacement) {
    const Tensor totals = cumsum(as_integers(relative, choices), -1);
    return drawn_from(totals, totals.narrow(-1, -1, 1), fractions(totals, draws));
  }
  // A race in which each position arrives after an exponential time, at a rate that is its weight.
  return topk(where(wide > 0, relative / -log(fractions(wide, choices)), -1), count).indices;
}

Tensor sample(const Tensor& logits, const SampleOptions& options) {
  const auto [temperature, top_k, top_p] = options;
  const UOp choices = checked_choices("sample", logits);
  if (!(temperature >= 0) || std::isinf(temperature)) fail<Error>("sample: the temperature cannot be {}", temperature);
  if (top_k < 0) fail<Error>("sample: top_k cannot be {}; 0 keeps every choice", top_k);
  if (!(top_p >= 0 && top_p <= 1)) fail<Error>("sample: top_p must be from 0 to 1, not {}", top_p);
  if (temperature == 0) return argmax(logits, -1);

  Sorted kept{logits.detach().cast(widened(logits.dtype())), {}};
  if (top_k > 0 && top_k < choices.bounds().max) kept = topk(kept.values, Access::dim(uop::minimum(choices, top_k)));
  const Tensor greatest = max(kept.values, -1, true);
  report_unless("sample", isfinite(greatest));
  const UOp count = graph_of(kept.values).shape().back();
  const auto weights = [&](const Tensor& values) {
    const Tensor below = values - greatest;
    // The choice keeps 0 / 0 out, where the temperature is too small for the type.
    return as_integers(where(below == 0, 1, exp(below / options.temperature)), count);
  };
  const Tensor fraction = fractions(logits, uop::index(1));
  const Tensor whole = sum(weights(kept.values), -1, true), needed = precise(whole) * top_p;
  const auto draw = [&](const Sorted& among) {
    const Tensor totals = cumsum(weights(among.values), -1);
    const Tensor total =
        options.top_p < 1 ? min(where(precise(totals) >= needed, totals, whole), -1, true) : totals.narrow(-1, -1, 1);
    const Tensor place = drawn_from(totals, total, fraction);
    return (among.indices.defined() ? result("sample", pick(graph_of(among.indices), graph_of(place))) : place)
        .squeeze(-1);
  };
  if (kept.indices.defined() || top_p == 1) return draw(kept);

  const auto draw_among_all = [&] { return draw(sort(kept.values, -1, {.descending = true})); };
  if (choices.bounds().min < 16 * likeliest) return draw_among_all();
  // The draw is the same either way, and sorting a whole vocabulary takes long.
  const Sorted few = topk(kept.values, likeliest);
  return cond(all(precise(sum(weights(few.values), -1, true)) >= needed), [&] { return draw(few); }, draw_among_all);
}

}  // namespace mind
