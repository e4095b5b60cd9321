#include "schedule/attention.h"

#include <algorithm>

#include "uop/attend.h"
#include "uop/loops.h"
#include "uop/matrix.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// Fewer take less time than the kernel that would join their results.
constexpr int64_t fewest_keys_in_a_part = 256, fewest_keys_to_split = 4 * fewest_keys_in_a_part;

bool is_given(const UOp& source) { return source.rank() > 0; }

/// The heads of a group share their keys. With one query each, they can be the rows of one tile.
UOps with_heads_as_rows(UOps sources) {
  for (const attend::Source source : {attend::queries, attend::mask, attend::dropout}) {
    if (is_given(sources[source])) sources[source] = move_axis(sources[source], 2, 3);
  }
  return sources;
}

/// Each part of the keys becomes a head of its own.
UOps with_keys_in_parts(UOps sources, int64_t parts, int64_t part) {
  const UOps shape = sources[attend::keys].shape(), each{shape[0], shape[1], index(parts), index(1), index(1)};
  const auto as_heads = [&](const UOp& x) {
    return reshape(x, {shape[0], shape[1] * parts, index(1), x.shape().end()[-2], x.shape().back()});
  };
  const auto cut = [&](const UOp& x, int axis) {
    const UOp padded = pad(x, axis, index(0), parts * part - shape[3], constant(x.dtype(), 0));
    return as_heads(move_axis(reshape_axis(padded, axis, {index(parts), index(part)}), axis, 2));
  };
  UOp &queries = sources[attend::queries], &lengths = sources[attend::lengths];
  queries = as_heads(broadcast(queries, {shape[0], shape[1], index(parts), queries.shape()[3], queries.shape()[4]}));
  if (is_given(lengths) || !equals(shape[3], parts * part)) {
    lengths =
        as_heads(broadcast(is_given(lengths) ? lengths : cast(shape[3], i64), each) - positions(each, 2, i64) * part);
  }
  for (const attend::Source source : {attend::keys, attend::values}) sources[source] = cut(sources[source], 3);
  for (const attend::Source source : {attend::mask, attend::dropout}) {
    if (is_given(sources[source])) sources[source] = cut(sources[source], 4);
  }
  return sources;
}

/// The results of the whole from those of its parts, each weighted by its share of the sum of powers.
UOps joined_parts(const UOp& split, const UOp& heads, int64_t parts, DType dtype) {
  const auto parts_last = [&](const UOp& x) { return move_axis(reshape_axis(x, 1, {heads, index(parts)}), 2, 5); };
  const auto over_parts = [](Op op, const UOp& x) { return reduce(combiner_of(op, f32), {x}, {Order::sequential})[0]; };
  const auto spread = [](const UOp& x, const UOp& like) {
    return broadcast(reshape_axis(x, 4, {index(1), index(1)}), like.shape());
  };
  const UOp values = parts_last(get(split, 0)), logs = parts_last(get(split, 1));
  const UOp greatest = over_parts(Op::Max, logs), shares = unary(Op::Exp2, logs - spread(greatest, logs));
  const UOp total = over_parts(Op::Add, shares), sums = over_parts(Op::Add, values * broadcast(shares, values.shape()));
  return {cast(sums / broadcast(total, sums.shape()), dtype), greatest + unary(Op::Log2, total)};
}

/// A Tuple of its results. One query is the last, and sees every key even under a causal mask.
UOp decoding_step(const UOp& node, const Target& target) {
  const UOps sources = with_heads_as_rows(node.sources());
  const UOps& shape = node[attend::keys].shape();
  const int64_t keys = shape[3].bounds().max, heads = shape[0].bounds().max * shape[1].bounds().max;
  const int64_t wanted = keys <= fewest_keys_to_split ? 1 : std::max<int64_t>(target.processors / heads, 1);
  const int64_t part =
      (keys + wanted * fewest_keys_in_a_part - 1) / (wanted * fewest_keys_in_a_part) * fewest_keys_in_a_part;
  const int64_t parts = (keys + part - 1) / part;
  const DType dtype = node.as<Attending>().result;
  const UOp whole = make(Op::Attend, parts > 1 ? with_keys_in_parts(sources, parts, part) : sources,
                         Attending{Attending::forward, false, parts > 1 ? f32 : dtype});
  const UOps results = parts > 1 ? joined_parts(whole, shape[1], parts, dtype) : UOps{get(whole, 0), get(whole, 1)};
  return tuple({move_axis(results[0], 3, 2), move_axis(results[1], 3, 2)});
}

}  // namespace

UOp choose_tiled_forms(const UOp& graph, const Target& target) {
  if (!target.has_matrix_unit()) return graph;
  const auto visit = [&](const UOp& node, UOps sources) {
    if (node.is(Op::Either)) return sources[1];
    if (node.is(Op::Get) && sources[0].is(Op::Tuple)) return sources[0][slot_of(node)];
    UOp rebuilt = node.with(std::move(sources));
    const bool decodes =
        node.is(Op::Attend) && node.as<Attending>().pass == Attending::forward && equals(node.shape()[3], 1);
    return decodes ? decoding_step(rebuilt, target) : rebuilt;
  };
  return transform(graph, visit, [](const UOp& node) { return node.contains(Op::Attend); });
}

}  // namespace mind::schedule
