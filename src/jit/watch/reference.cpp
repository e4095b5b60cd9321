#include "jit/watch/reference.h"

#include <limits>
#include <numbers>

#include "uop/attend.h"
#include "uop/tensors.h"

namespace mind::exec {
namespace {

using namespace uop;

/// An Attend in plain operations, in f32 throughout.
class PlainAttention {
 public:
  explicit PlainAttention(UOp node) : node_(std::move(node)) {}

  /// A Tuple.
  UOp results() const {
    UOps all = node_.as<Attending>().pass == Attending::forward ? forward() : backward();
    for (size_t slot = 0; slot < all.size(); ++slot) all[slot] = cast(all[slot], attend::result_type(node_, slot));
    return tuple(all);
  }

 private:
  bool has(attend::Source source) const { return node_[source].rank() > 0; }
  UOp wide(attend::Source source) const { return cast(node_[source], f32); }
  UOps shape_with(const UOp& rows, const UOp& columns) const {
    const UOps& heads = node_[attend::queries].shape();
    return {heads[0], heads[1], heads[2], rows, columns};
  }
  UOps pairs() const { return shape_with(node_[attend::queries].shape()[3], node_[attend::keys].shape()[3]); }

  /// How many keys are in use.
  UOp end(const UOps& shape) const {
    const UOp all = cast(node_[attend::keys].shape()[3], i64);
    return has(attend::lengths) ? minimum(maximum(broadcast(node_[attend::lengths], shape), 0), all) : all;
  }

  /// Keys or values, for each head of the group. Past the end they may hold anything.
  UOp used(attend::Source source) const {
    const UOps shape = shape_with(node_[source].shape()[3], node_[source].shape()[4]);
    return where(positions(shape, 3, i64) < end(shape), broadcast(wide(source), shape), 0);
  }

  /// In base 2.
  UOp scores() const {
    constexpr double hidden = -std::numeric_limits<double>::infinity();
    UOp all =
        contract(wide(attend::queries), transpose(used(attend::keys))) * (wide(attend::scale) * std::numbers::log2e);
    if (has(attend::mask) && node_[attend::mask].dtype() == bool_) {
      all = where(broadcast(node_[attend::mask], pairs()), all, hidden);
    } else if (has(attend::mask)) {
      const UOp added = broadcast(wide(attend::mask), pairs());
      all = fma(where(added > hidden, maximum(added, attend::log_of_nothing / 4), added), std::numbers::log2e, all);
    }
    UOp reach = end(pairs());
    if (node_.as<Attending>().causal)
      reach = minimum(positions(pairs(), 3, i64) + 1 + reach - cast(pairs()[3], i64), reach);
    return where(positions(pairs(), 4, i64) < reach, all, hidden);
  }

  UOp dropped(const UOp& x) const { return has(attend::dropout) ? x * broadcast(wide(attend::dropout), pairs()) : x; }

  static UOp over(Op op, const UOp& x, int axis) {
    UOps shape = x.shape();
    shape[axis] = index(1);
    return reshape(reduce(combiner_of(op, f32), {move_axis(x, axis, 4)})[0], shape);
  }

  UOps forward() const {
    const UOp greatest = maximum(over(Op::Max, scores(), 4), attend::log_of_nothing);
    const UOp powers = unary(Op::Exp2, scores() - broadcast(greatest, pairs())), sum = over(Op::Add, powers, 4);
    const UOp total = where(equal(sum, 0), 1, sum), sums = contract(dropped(powers), used(attend::values));
    return {sums / broadcast(total, sums.shape()), greatest + unary(Op::Log2, total)};
  }

  UOps backward() const {
    const UOp weights = unary(Op::Exp2, scores() - broadcast(wide(attend::log_sums), pairs()));
    const UOp pulls = contract(wide(attend::gradient), transpose(used(attend::values)));
    const UOp slopes = weights * (dropped(pulls) - broadcast(wide(attend::along), pairs())) * wide(attend::scale);
    if (node_.as<Attending>().pass == Attending::query_gradient) return {contract(slopes, used(attend::keys))};
    return {over(Op::Add, contract(transpose(slopes), wide(attend::queries)), 2),
            over(Op::Add, contract(transpose(dropped(weights)), wide(attend::gradient)), 2)};
  }

  UOp node_;
};

UOp plain_form(const UOp& node, UOps sources) {
  switch (node.op()) {
    case Op::Await:
    case Op::Composite:
    case Op::Either:
    case Op::Mark:
    case Op::Detach: return sources[0];
    case Op::Attend: return PlainAttention(node.with(std::move(sources))).results();
    case Op::Contract: return contract(cast(sources[0], node.dtype()), cast(sources[1], node.dtype()));
    case Op::Get: return sources[0].is(Op::Tuple) ? sources[0][slot_of(node)] : node.with(std::move(sources));
    default: return node.with(std::move(sources));
  }
}

}  // namespace

schedule::Request reference_request(const Cone& cone, const UOps& wanted) {
  schedule::Request request;
  UOpMap<UOp> plain;
  for (const UOp& read : cone.reads) {
    const Slot slot{static_cast<int>(request.inputs.size())};
    plain[read] = request.inputs.emplace_back(make(Op::Input, read.type(), {tuple(read.shape())}, slot));
  }
  for (const UOp& node : cone.nodes) {
    UOps sources = node.sources();
    for (UOp& source : sources) source = plain.contains(source) ? plain[source] : source;
    plain[node] = plain_form(node, std::move(sources));
  }
  for (const UOp& node : wanted) request.outputs.push_back(plain.at(node));
  return request;
}

}  // namespace mind::exec
