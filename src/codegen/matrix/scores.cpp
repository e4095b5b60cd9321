#include "codegen/matrix/scores.h"

#include <limits>
#include <numbers>

#include "uop/evaluate.h"
#include "uop/simplify.h"

namespace mind::codegen {

using namespace uop;

Places AttentionViews::places(size_t source, const UOps& head) const {
  return {{axis(source, 0), head[0]}, {axis(source, 1), head[1]}, {axis(source, 2), head[2]}};
}

UOp AttentionViews::at(size_t source, const UOps& head, const UOp& row, const UOp& column) const {
  return placed(body(source), places(source, head), {{axis(source, 3), row}, {axis(source, 4), column}});
}

UOp AttentionViews::end(const UOps& head) const {
  const UOp& all = extent(attend::keys, 3);
  if (!has(attend::lengths)) return all;
  const UOp given = at(attend::lengths, head, index(0), index(0));
  return simplify(minimum(cast(minimum(maximum(given, 0), all.bounds().max), index_type), all));
}

UOp AttentionViews::reach(const UOps& head, const UOp& query) const {
  return form().causal ? minimum(query + 1 + end(head) - extent(attend::queries, 3), end(head)) : end(head);
}

TileCopy AttentionViews::copy(size_t source, const UOps& head, int64_t rows, const Target& target) const {
  constexpr int64_t line = line_bytes / 2;
  // What lies past the length may be anything, and a weight of 0 hides no NaN.
  const bool ends_early = has(attend::lengths) && (source == attend::keys || source == attend::values);
  const Tile shape{body(source).dtype(), rows, (width(source) + line - 1) / line * line};
  return {body(source), axis(source, 3), axis(source, 4), shape, target, ends_early ? end(head) : UOp()};
}

Scores::Scores(Script& script, const AttentionViews& views, const Sums& sums, UOps head, Pair corner, bool by_keys)
    : script_(script),
      views_(views),
      sums_(sums),
      head_(std::move(head)),
      corner_(std::move(corner)),
      by_keys_(by_keys) {}

Pair Scores::pair(int64_t sum) const {
  const UOp row = sums_.row(sum), column = sums_.column(sum);
  return {corner_.query + (by_keys_ ? column : row), corner_.key + (by_keys_ ? row : column)};
}

/// Otherwise the scale waits, to be part of the multiply-add that shifts a score.
bool Scores::scales_first() const {
  const UOp& scale = views_.scale();
  const bool positive = scale.is(Op::Const) && to_scalar(scale.as<Literal>().bits, f32).as<double>() > 0;
  return !positive || (views_.has(attend::mask) && views_.body(attend::mask).dtype() != bool_);
}

UOp Scores::exponent_scale() const {
  return scales_first() ? constant(f32, 1) : simplify(views_.scale() * std::numbers::log2e);
}

void Scores::change(const std::function<UOp(const Pair&, const UOp& score)>& to) const {
  for (int64_t sum = 0; sum < sums_.count(); ++sum) {
    script_.write(sums_.registers, sum, to(pair(sum), script_.read(sums_.registers, sum)));
  }
}

void Scores::apply_masks() const {
  constexpr double hidden = -std::numeric_limits<double>::infinity();
  if (scales_first())
    change([&](const Pair&, const UOp& score) { return score * (views_.scale() * std::numbers::log2e); });
  if (views_.has(attend::mask)) {
    change([&](const Pair& at, const UOp& score) {
      const UOp mask = views_.at(attend::mask, head_, at.query, at.key);
      if (mask.dtype() == bool_) return where(mask, score, hidden);
      // Masks often hold the lowest float, and a query that sees only such keys must still weigh them.
      const UOp added = cast(mask, f32), lowest = constant(f32, attend::log_of_nothing / 4);
      return fma(where((added < lowest) & (added > hidden), lowest, added), std::numbers::log2e, score);
    });
  }
  const UOp last_key = corner_.key + ((by_keys_ ? strip_rows : sums_.columns) - 1);
  script_.when(last_key >= views_.reach(head_, corner_.query), [&] {
    change(
        [&](const Pair& at, const UOp& score) { return where(at.key < views_.reach(head_, at.query), score, hidden); });
  });
}

UOp Scores::dropped(int64_t sum, const UOp& value) const {
  return views_.has(attend::dropout) ? value * views_.at(attend::dropout, head_, pair(sum).query, pair(sum).key)
                                     : value;
}

}  // namespace mind::codegen
