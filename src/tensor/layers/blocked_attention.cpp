#include "tensor/layers/blocked_attention.h"

#include <array>
#include <limits>

#include "tensor/composite.h"
#include "tensor/operations/random.h"
#include "tensor/operations/reduction.h"
#include "uop/attend.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::detail {
namespace {

using namespace uop;

/// Part of the definition: under a causal mask, a NaN among the values reaches the earlier queries of its block.
constexpr int64_t block_size = 64;
/// With fewer in a block, vectors run along the other side.
constexpr int64_t least_in_vectors = 12;
constexpr double unseen = -std::numeric_limits<double>::infinity();

/// The inputs of the Composite. Its attributes are `causal`, `by_blocks`, and which inputs are given.
constexpr std::array composite_inputs{&Attention::q,    &Attention::k,           &Attention::v,
                                      &Attention::mask, &Attention::scale,       &Attention::lengths,
                                      &Attention::draw, &Attention::probability, &Attention::gain};

UOp once_stored(const UOp& x, const UOp& cause) { return make(Op::Await, {x, cause}); }
UOp stored(const UOp& x) { return once_stored(x, x); }

UOps with_last(UOps shape, const UOps& extents) {
  std::ranges::copy(extents, shape.end() - std::ssize(extents));
  return shape;
}

UOp numbered_pairs(const Attention& a) {
  const UOps shape = with_last(a.q.shape(), {a.k.shape()[3]});
  return reshape(positions({product_of(shape)}, 0, u64), shape);
}

UOp dropout_at(const UOp& numbers, const Attention& a) {
  return where(uniform_at(numbers, a.draw, f32) >= a.probability, a.gain, 0);
}

/// Without a causal mask any size gives the same bits, so one is taken that saves much padding.
int64_t fitting_size(const UOp& length) {
  const auto padded = [&](int64_t size) { return (length.bounds().max + size - 1) / size * size; };
  int64_t best = block_size;
  for (const int64_t size : {48, 80, 96, 112}) {
    if (length.is(Op::Const) && 20 * padded(size) < 19 * padded(best)) best = size;
  }
  return best;
}

/// The pairs of a query and a key, as [batch, key heads, group, blocks, own, other]. One side, `own`, is cut into
/// blocks, and each block has a reach: it sees nothing of the other side from there on. For blocks of keys under a
/// causal mask that takes the queries in reverse.
class Blocks {
 public:
  enum Side : uint8_t { of_queries, of_keys };

  /// Unless it `cuts`, there is one block.
  Blocks(Attention operands, Side side, bool cuts)
      : a_(std::move(operands)),
        side_(side),
        length_((side == of_queries ? a_.q : a_.k).shape()[3]),
        cuts_(cuts && length_.bounds().max > block_size) {
    const UOp size = !cuts_ ? length_ : index(a_.causal ? block_size : fitting_size(length_));
    const UOp count = cuts_ ? simplify(floor_div(length_ + size - 1, size)) : index(1);
    shape_ = with_last(a_.q.shape(), {count, size});
    shape_.push_back((side == of_queries ? a_.k : a_.q).shape()[3]);
    // The padding goes to the block that sees least under a causal mask.
    first_ = side == of_queries ? simplify(count * size - length_) : index(0);
  }

  /// From [batch, key heads, group or 1, own, width] to [batch, key heads, group, blocks, own, width], and back.
  UOp own(const UOp& x) const {
    const UOp padded = pad(x, 3, first_, shape_[3] * shape_[4] - length_ - first_, constant(x.dtype(), 0));
    return broadcast(reshape_axis(padded, 3, {shape_[3], shape_[4]}), with_last(shape_, {x.shape()[4]}));
  }
  UOp joined(const UOp& x) const {
    const UOps shape{shape_[0], shape_[1], shape_[2], shape_[3] * shape_[4], x.shape()[5]};
    return slice(reshape(x, shape), 3, first_, length_);
  }

  /// From whatever broadcasts to [batch, key heads, group, queries, keys].
  UOp pairs(const UOp& x) const {
    const UOp whole = broadcast(x, all_pairs());
    return own(side_ == of_queries ? whole : transpose(in_order(whole)));
  }
  /// From the pairs as `source`, which has blocks of queries, holds them.
  UOp pairs(const UOp& x, const Blocks& source) const {
    return side_ == source.side_ && cuts_ == source.cuts_ ? broadcast(x, shape_) : pairs(source.joined(x));
  }

  /// Of each query's row of `left` with each key's row of `right`.
  UOp dots(const UOp& left, const UOp& right) const {
    if (side_ == of_queries) return contract(wide(own(left)), transpose(other(right)));
    const UOp keys = wide(own(right));  // those past the length may hold anything
    return contract(a_.lengths ? where(own_position(keys.shape()) < end(keys.shape()), keys, 0) : keys,
                    transpose(other(left)));
  }

  /// For each of the own side, the sum of the other side's rows of `x` with these weights.
  UOp weighted_sums(const UOp& weights, const UOp& x) const { return contract(within_reach(weights, 5, 0), other(x)); }

  UOp scores() const {
    UOp scores = dots(a_.q, a_.k) * a_.scale;
    if (a_.mask) {
      scores = a_.mask.dtype() == bool_ ? where(pairs(a_.mask), scores, unseen) : scores + wide(pairs(a_.mask));
    }
    if (!a_.lengths && !a_.causal && side_ == of_queries) return scores;  // keys may be padding
    const UOp own = own_position(shape_), other = positions(shape_, 5, i64);
    UOp place = side_ == of_queries ? other : own;
    if (a_.causal) place = place + (side_ == of_queries ? cast(length_ - 1, i64) - own : other);
    return where(place < end(shape_), scores, unseen);
  }

  /// Over the other side. Terms beyond the reach must change nothing.
  UOp reduced(Op op, const UOp& x) const {
    return reduce_over(op, within_reach(x, 5, identities_of(combiner_of(op, x.dtype()))[0]), {5});
  }

  /// The factor for each weight; null without dropout.
  UOp dropout() const { return a_.draw ? dropout_at(pairs(numbered_pairs(a_)), a_) : UOp(); }

  /// Has pairs stored with a block's own side innermost. No product then needs a transposed factor that is large, and
  /// reductions go down whole vectors.
  UOp kept(const UOp& x) const {
    if (!a_.by_blocks) return x;
    return shape_[4].bounds().max < least_in_vectors ? stored(x) : transpose(stored(transpose(x)));
  }
  /// Has rows stored as blocks, so that the kernel which writes them has the loops of the others.
  UOp finished(const UOp& rows) const { return joined(cuts_ || a_.by_blocks ? stored(rows) : rows); }

 private:
  UOp wide(const UOp& x) const { return cast(x, a_.scale.dtype()); }
  UOps all_pairs() const { return with_last(a_.q.shape(), {a_.k.shape()[3]}); }
  UOp in_order(const UOp& x) const { return side_ == of_keys && a_.causal ? flip(x, 3) : x; }

  /// To [batch, key heads, group, blocks, other, width], with zeros beyond the reach: a weight of 0 hides no NaN.
  UOp other(const UOp& x) const {
    const UOp shared = reshape_axis(in_order(x), 3, {index(1), shape_[5]});
    return within_reach(wide(broadcast(shared, with_last(shape_, {shape_[5], x.shape()[4]}))), 4, 0);
  }

  UOp own_position(const UOps& shape) const {
    return positions(shape, 3, i64) * cast(shape_[4], i64) + positions(shape, 4, i64) - cast(first_, i64);
  }

  /// Of the keys in use.
  UOp end(const UOps& shape) const {
    if (!a_.lengths) return broadcast(cast(a_.k.shape()[3], i64), shape);
    return broadcast(reshape_axis(a_.lengths, 4, {index(1), index(1)}), shape);
  }

  UOp within_reach(const UOp& x, int axis, const Term& fill) const {
    const bool shrinks = a_.causal && (cuts_ || side_ == of_keys);
    if (!shrinks && (!a_.lengths || side_ == of_keys)) return x;
    UOps each(shape_.size(), index(1));
    if (a_.lengths) each[0] = a_.lengths.shape()[0];
    if (shrinks) each[3] = shape_[3];
    UOp reach = end(each);
    if (shrinks) {
      const UOp block = positions(each, 3, i64);
      reach = maximum(reach - (side_ == of_keys ? block : cast(shape_[3] - 1, i64) - block) * block_size, 0);
    }
    return where(positions(x.shape(), axis, i64) < broadcast(reach, x.shape()), x, fill);
  }

  Attention a_;
  Side side_;
  /// Of the own side, and where in the blocks it begins.
  UOp length_, first_;
  bool cuts_;
  UOps shape_;
};

/// A weight is exp(score - shift) * norm. A query that sees no key has weights of zero.
struct Softmax {
  Blocks blocks;
  UOp shift, powers, norm;

  explicit Softmax(const Attention& a) : blocks(a, Blocks::of_queries, a.by_blocks) {
    const UOp scores = blocks.kept(blocks.scores()), greatest = blocks.reduced(Op::Max, scores);
    shift = make(Op::Detach, {where(equal(greatest, unseen), 0, greatest)});
    if (a.by_blocks) shift = stored(shift);  // so that the powers can overwrite the scores
    powers = blocks.kept(unary(Op::Exp, scores - broadcast(shift, scores.shape())));
    const UOp total = blocks.reduced(Op::Add, powers);
    norm = stored(1 / where(equal(total, 0), 1, total));  // or its reduction would part the product from its epilogue
  }
};

/// Blocks for a weighted sum. Only a causal mask makes their reach differ, and so makes them matter to the result.
Blocks blocks_to_sum(const Attention& a, Blocks::Side side) { return {a, side, a.by_blocks || a.causal}; }

UOp times(const UOp& x, const UOp& factor) { return factor ? x * factor : x; }

UOp attended(const Attention& a) {
  const Softmax softmax(a);
  const Blocks blocks = blocks_to_sum(a, Blocks::of_queries);
  const UOp sums =
      blocks.weighted_sums(blocks.pairs(times(softmax.powers, softmax.blocks.dropout()), softmax.blocks), a.v);
  const UOp norm = a.by_blocks ? softmax.norm : blocks.own(softmax.blocks.joined(softmax.norm));
  return blocks.finished(broadcast(norm, sums.shape()) * sums);
}

/// What the gradients are sums of, from the shift and the norm of each query that the forward pass leaves.
struct Slopes {
  /// After dropout.
  UOp weights;
  UOp of_scores;

  /// `along` is the sum of `gradient` times the result, for each query.
  Slopes(const Blocks& blocks, const Softmax& softmax, const UOp& values, const UOp& gradient, const UOp& along) {
    const auto spread = [&](const UOp& x) { return blocks.pairs(x, softmax.blocks); };
    const UOp plain = blocks.kept(unary(Op::Exp, blocks.scores() - spread(softmax.shift)) * spread(softmax.norm));
    const UOp dropout = blocks.dropout() ? blocks.kept(blocks.dropout()) : UOp();
    weights = times(plain, dropout);
    of_scores = plain * (times(blocks.dots(gradient, values), dropout) - blocks.pairs(along));
  }
};

Attention operands_of(const UOp& composite) {
  const std::vector<int64_t>& attributes = composite.as<Named>().attributes;
  Attention a{{}, {}, {}, {}};
  a.causal = attributes[0] != 0, a.by_blocks = attributes[1] != 0;
  for (size_t i = 0; i < composite_inputs.size(); ++i) {
    if (attributes[2 + i] != 0) a.*composite_inputs.at(i) = composite[1 + i];
  }
  return a;
}

bool suits_tiles(const Attention& a) {
  const auto fits = [](const UOp& x) {
    return x.shape()[4].is(Op::Const) && x.shape()[4].bounds().max <= attend::widest_head &&
           elements_of(x).bounds().max > 0;
  };
  return size_of(a.q.dtype()) == 2 && fits(a.q) && fits(a.v);
}

/// The passes for gradients have `gradient` and `along`.
UOp tiled_pass(Attention a, Attending::Pass pass, const UOp& gradient = {}, const UOp& along = {}) {
  UOps sources{a.q, a.k, a.v, a.scale};
  sources.resize(attend::source_count, boolean(false));
  if (a.mask) sources[attend::mask] = a.mask;
  if (a.lengths) sources[attend::lengths] = broadcast(a.lengths, with_last(a.k.shape(), {index(1), index(1)}));
  if (pass != Attending::forward) {
    sources[attend::gradient] = cast(gradient, a.q.dtype());
    sources[attend::log_sums] = get(tiled_pass(a, Attending::forward), 1);
    sources[attend::along] = along;
  }
  // Each pass has nodes of its own for dropout, or they would be stored.
  for (int earlier = 0; a.draw && earlier < pass; ++earlier) a.draw = once_stored(a.draw, along);
  if (a.draw) sources[attend::dropout] = dropout_at(numbered_pairs(a), a);
  return make(Op::Attend, sources, Attending{pass, a.causal, a.q.dtype()});
}

UOp blocked_gradient(Attention a, const UOp& gradient, const UOp& along, size_t input) {
  const Softmax softmax(a);
  const UOp operand = a.*composite_inputs.at(input);
  const bool for_mask = composite_inputs.at(input) == &Attention::mask;
  // With few queries or few keys, the scores take no more memory than the operands.
  a.by_blocks &= !for_mask && std::min(a.q.shape()[3].bounds().max, a.k.shape()[3].bounds().max) > block_size;
  if (a.by_blocks) {  // other nodes than those of the forward pass, or they would be stored
    a.q = once_stored(a.q, along);
    if (a.draw) a.draw = once_stored(a.draw, along);
  }
  const Blocks summing = blocks_to_sum(a, input == 0 ? Blocks::of_queries : Blocks::of_keys);
  const Blocks scoring = a.by_blocks ? summing : Blocks(a, Blocks::of_queries, false);
  const Slopes slopes(scoring, softmax, a.v, gradient, along);
  if (for_mask) return cast(scoring.joined(slopes.of_scores), operand.dtype());

  const bool for_values = composite_inputs.at(input) == &Attention::v;
  const UOp weights = for_values ? slopes.weights : scoring.kept(slopes.of_scores * a.scale);
  const UOp rows = for_values ? gradient : input == 0 ? a.k : a.q;
  const UOp sums = summing.finished(summing.weighted_sums(summing.pairs(weights, scoring), rows));
  return cast(sums.shape() == operand.shape() ? sums : reduce_over(Op::Add, sums, {2}), operand.dtype());
}

UOp attention_adjoint(const UOp& result, const UOp& gradient, size_t input) {
  const Attention a = operands_of(result);
  const UOp along = stored(reduce_over(Op::Add, gradient * result, {4}));
  UOp blocked = blocked_gradient(a, gradient, along, input);
  if (!suits_tiles(a) || input > attend::values) return blocked;
  const UOp tiled = tiled_pass(a, input == 0 ? Attending::query_gradient : Attending::key_gradients, gradient, along);
  return make(Op::Either, {blocked, get(tiled, input == attend::values ? 1 : 0)});
}

}  // namespace

constexpr CompositeKind attention_kind{"attention", attention_adjoint};

UOp blocked_attention(const Attention& operands) {
  UOps inputs;
  std::vector<int64_t> attributes{operands.causal, operands.by_blocks};
  for (const auto input : composite_inputs) {
    inputs.push_back(operands.*input ? operands.*input : boolean(false));
    attributes.push_back(operands.*input ? 1 : 0);
  }
  UOp body = attended(operands);
  if (suits_tiles(operands))
    body = make(Op::Either, {body, cast(get(tiled_pass(operands, Attending::forward), 0), f32)});
  return attention_kind(body, inputs, attributes);
}

}  // namespace mind::detail
