// Each node that depends on the axis becomes a vector, through whatever loops lie inside. Each access takes the
// cheapest form that its address allows: contiguous, lane by lane, every second element, contiguous unless it wraps,
// or gathered.
#include <algorithm>
#include <bit>

#include "codegen/lower/passes.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// Loads that lie close together, such as every second element, become lanes of two vectors. Those begin and end at
/// elements that are read anyway, so they stay inside the memory.
UOps shuffled_from_wide_loads(UOps loads) {
  const auto is_live = [](const UOp& part) { return !equals(part[2], 0); };
  const auto offset = [](const UOp& part) { return Polynomial(part[1]).constant(); };
  UOps live;
  std::ranges::copy_if(loads, std::back_inserter(live), is_live);
  if (live.size() < 2) return loads;
  const auto [low, high] = std::ranges::minmax(live, {}, offset);
  const int64_t span = offset(high) - offset(low) + 1, most = std::ssize(loads);
  if (span < 2 || span > 2 * most ||
      std::ranges::any_of(live, [&](const UOp& part) { return part[2] != live[0][2]; })) {
    return loads;
  }
  const auto width = static_cast<int>(std::bit_floor<uint64_t>(std::min(span, most)));
  for (UOp& part : loads) {
    if (!is_live(part)) continue;
    const int64_t from_low = offset(part) - offset(low), start = from_low < width ? 0 : span - width;
    part = extract(load(low[0], low[1] + start, low[2], width), static_cast<int>(from_low - start));
  }
  return loads;
}

class Vectorizer {
 public:
  explicit Vectorizer(const UOp& binder)
      : binder_(binder),
        lane_(binder[0]),
        lanes_(static_cast<int>(extent_of(lane_).bounds().max)),
        varying_(varying_axes(binder)) {}

  UOp run() const {
    UOp body = widen(binder_.sources().back());
    if (binder_.is(Op::Loop)) return body;
    UOps values = widened(body);
    for (int stride = lanes_ / 2; stride > 0; stride /= 2) {
      UOps partners;
      Permutation picks;
      for (int lane = 0; lane < lanes_; ++lane) picks.axes.push_back(lane ^ stride);
      for (const UOp& value : values) partners.push_back(make(Op::Swap, {value, value}, picks));
      values = combine(binder_[1], values, partners);
    }
    for (UOp& value : values) value = extract(value, 0);
    return tuple(values);
  }

 private:
  UOps widened(const UOp& list) const {
    UOps items = list.sources();
    for (UOp& item : items) item = splat(item, lanes_);
    return items;
  }

  UOp widen(const UOp& root) const {
    const auto visit = [&](const UOp& node, UOps sources) {
      switch (node.op()) {
        case Op::Range:
          if (id_of(node) == id_of(lane_)) return make(Op::Lanes, {index_type, lanes_}, {});
          break;
        case Op::Carried:
          if (varying_[id_of(node[0])]) return carried(sources[0], slot_of(node), {node.dtype(), lanes_});
          break;
        case Op::Loop: return loop(sources[0], widened(sources[1]), widened(sources[2]), sources[3].sources());
        case Op::Tree: return node.with({sources[0], sources[1], tuple(widened(sources[2]))});
        case Op::Prefetch: return instantiate(node, lane_, index(0));
        case Op::Load:
        case Op::Store:
          if (!std::ranges::equal(sources, node.sources(), {}, &UOp::lanes, &UOp::lanes)) return access(node, sources);
          break;
        default: break;
      }
      return node.with(std::move(sources));
    };
    return transform(root, visit, [&](const UOp& node) { return (node.axes() & varying_).any(); });
  }

  /// `scalar` is the access as it was, and `wide` its vectorised sources.
  UOp access(const UOp& scalar, const UOps& wide) const {
    const auto at = [&](const UOp& address) {
      return scalar.is(Op::Load) ? load(wide[0], address, wide[2], lanes_)
                                 : store(wide[0], address, splat(wide[2], lanes_), wide[3]);
    };
    const UOp address = simplify(scalar[1]);
    if (const UOp first = contiguous_start(address)) return at(first);
    if (const UOp pieces = lane_by_lane(scalar, wide)) return pieces;
    if (const UOp halves = every_second(scalar, address, wide[0])) return halves;
    const UOp gathered = at(splat(wide[1], lanes_));
    const auto [unwrapped, no_wrap] = assume_no_wrap(address);
    const UOp first = contiguous_start(unwrapped);
    return first ? make(Op::If, {no_wrap, at(first), gathered}) : gathered;
  }

  /// The address of lane 0, if each next lane's is one more.
  UOp contiguous_start(const UOp& address) const {
    const UOp first = (Polynomial(address) - Polynomial(lane_)).node();
    return depends_on(first, lane_) ? UOp() : first;
  }

  bool is_index_arithmetic(const UOp& root) const {
    return std::ranges::all_of(topological_order(root, [&](const UOp& node) { return depends_on(node, lane_); }),
                               [](const UOp& node) { return node.is(Op::Range) || is_elementwise(node.op()); });
  }

  /// Scalar accesses, if the lanes are at fixed distances and each one's mask is known or shared. Loads that are far
  /// apart may each have their own, as they can then still be transposed.
  UOp lane_by_lane(const UOp& scalar, const UOps& wide) const {
    const UOp place = tuple({scalar[1], scalar.sources().back()});
    if (!is_index_arithmetic(place[0]) || !is_index_arithmetic(place[1])) return {};
    const UOp first = simplify(instantiate(place, lane_, index(0)));
    const bool far_apart = scalar.is(Op::Load) && Polynomial(place[0]).coefficient(lane_) >= lanes_;
    UOps pieces;
    for (int lane = 0; lane < lanes_; ++lane) {
      const UOp own = simplify(instantiate(place, lane_, index(lane)));
      const bool fixed = (Polynomial(own[0]) - Polynomial(first[0])).terms().empty();
      if (!fixed || (own[1] != first[1] && !own[1].is(Op::Const) && !far_apart)) return {};
      pieces.push_back(scalar.is(Op::Load) ? load(wide[0], own[0], own[1])
                                           : store(wide[0], own[0], extract(wide[2], lane), own[1]));
    }
    return scalar.is(Op::Load) ? make(Op::Stack, shuffled_from_wide_loads(pieces)) : group(pieces);
  }

  /// A load with a stride of 2, as two whose odd lanes are masked.
  UOp every_second(const UOp& scalar, const UOp& address, const UOp& memory) const {
    const UOp first = contiguous_start((Polynomial(address) - Polynomial(lane_)).node());
    if (!first || !scalar.is(Op::Load) || lanes_ % 2 != 0 || !is_index_arithmetic(scalar[2])) return {};
    const auto half = [&](int start) {
      const UOp wanted = instantiate(scalar[2], lane_, floor_div(lane_ + start, 2)) & (lane_ % 2 < 1);
      return load(memory, first + start, widen(wanted), lanes_);
    };
    Permutation picks;
    for (int lane = 0; lane < lanes_; ++lane) picks.axes.push_back(2 * lane);
    return make(Op::Swap, {half(0), half(lanes_)}, picks);
  }

  /// The address as it is while no quotient in it changes within the vector, and the test for that.
  std::pair<UOp, UOp> assume_no_wrap(const UOp& address) const {
    UOp holds = boolean(true);
    const auto visit = [&](const UOp& node, UOps sources) {
      const bool divides = (node.is(Op::FloorDiv) || node.is(Op::Mod)) && node[1].bounds().min >= 2 * lanes_;
      const UOp first = divides && !depends_on(node[1], lane_) ? contiguous_start(simplify(sources[0])) : UOp();
      if (!first) return node.with(std::move(sources));
      const UOp fits = first % node[1] + (lanes_ - 1) < node[1];
      if (std::ranges::count(conjuncts(holds), fits) == 0) holds = holds & fits;
      return node.is(Op::Mod) ? first % node[1] + lane_ : floor_div(first, node[1]);
    };
    const auto admit = [&](const UOp& node) { return node.dtype() == index_type && depends_on(node, lane_); };
    const UOp unwrapped = simplify(transform(address, visit, admit));
    return {unwrapped, holds};
  }

  const UOp& binder_;
  const UOp& lane_;
  int lanes_;
  AxisSet varying_;
};

}  // namespace

UOp extract(const UOp& vector, int lane) {
  if (vector.is(Op::Stack)) return vector[lane];
  return vector.lanes() == 1 ? vector : make(Op::Extract, {vector}, Slot{lane});
}

UOps lanes_of(const UOp& vector, int first, int count) {
  UOps lanes;
  for (int lane = first; lane < first + count; ++lane) lanes.push_back(extract(vector, lane));
  return lanes;
}

UOp stack(const UOps& scalars) { return scalars.size() == 1 ? scalars[0] : make(Op::Stack, scalars); }

UOp vectorize(const UOp& kernel, const Target&) {
  return replace_binders(kernel, Mode::vector, [](const UOp& binder) { return Vectorizer(binder).run(); });
}

}  // namespace mind::codegen
