#include "codegen/matrix/tile.h"

#include <algorithm>

#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {

using namespace uop;

UOp placed(const UOp& body, const Places& within, const Places& checked) {
  const auto visit = [&](const UOp& node, UOps sources) {
    for (const Places* places : {&within, &checked}) {
      const auto place = std::ranges::find(*places, node, &Place::range);
      if (place != places->end()) return place->position;
    }
    for (const Place& place : checked) {
      const bool could_stray = node.is(Op::Store) || (node.is(Op::Load) && depends_on(node[1], place.range));
      if (could_stray) sources.back() = sources.back() & (place.position < place.end());
    }
    return node.with(std::move(sources));
  };
  return simplify(transform(body, visit));
}

UOp placed_or_zero(const UOp& value, const Places& within, const Places& checked) {
  UOp inside = boolean(true);
  for (const Place& place : checked) inside = inside & (place.position < place.end());
  return simplify(where(inside, placed(value, within, checked), 0));
}

UOp as_load(const UOp& value) {
  if (value.is(Op::Load)) return value[0].is(Op::Buffer) ? value : UOp();
  const UOp read = value.is(Op::Where) && value[2] == constant(value.dtype(), 0) ? as_load(value[1]) : UOp();
  return read ? load(read[0], read[1], simplify(read[2] & value[0])) : read;
}

bool moves_runs(const UOp& access, const UOp& range, int64_t run) {
  if (equals(extent_of(range), 1)) return false;
  const UOp within = uop::range({AxisSet().size() - 1}, index(run));
  const UOp start = uop::range({AxisSet().size() - 2}, simplify(ceil_div(extent_of(range), run))) * run;
  const UOp moved = placed(tuple({access[1] - within, access.sources().back()}), {{range, start + within}});
  return !depends_on(moved, within) && is_multiple(moved[0], run);
}

UOp Tile::plain_address(const UOp& row, const UOp& column) const {
  return start + (floor_div(column, line()) * outer + row) * line() + column % line();
}

UOp Tile::address(const UOp& row, const UOp& column) const {
  const UOp traded = simplify(floor_div(column % line(), run())) ^ simplify(row % 8);
  return plain_address(row, floor_div(column, line()) * line()) + traded * run() + column % run();
}

}  // namespace mind::codegen
