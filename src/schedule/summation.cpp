#include "schedule/summation.h"

#include <algorithm>
#include <bit>

#include "uop/build.h"
#include "uop/loops.h"
#include "uop/order.h"
#include "uop/simplify.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// The block that begins at `start`, which may lie past the end. A short reduction needs fewer lanes: the others
/// would hold the identity, and change nothing.
UOps reduce_block_at(const UOp& start, const UOp& combiner, const UOp& length, const Terms& terms,
                     const NewRange& new_range) {
  const UOps& identities = identities_of(combiner);
  const int64_t longest = length.bounds().max;
  const auto lanes = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(longest, reduce_lanes)));
  const UOp lane = lanes == 1 ? index(0) : new_range(Role::tree, index(lanes));
  const auto dealt = [&](const UOp& round) {
    const UOp position = start + round * lanes + lane, present = simplify(position < length);
    UOps values = terms(position, present);
    for (size_t slot = 0; slot < values.size(); ++slot) values[slot] = where(present, values[slot], identities[slot]);
    return values;
  };
  const UOp rounds = ceil_div(minimum(length - start, reduce_block), lanes);
  const UOps partial =
      longest <= lanes
          ? dealt(index(0))
          : reduce_in_sequence(combiner, rounds, [&](const UOp& round, const UOp&) { return dealt(round); }, new_range);
  return lanes == 1 ? partial : results_of(make(Op::Tree, {lane, combiner, tuple(partial)}));
}

}  // namespace

UOps reduce_in_blocks(const UOp& combiner, const UOp& length, const Terms& terms, const NewRange& new_range) {
  if (length.bounds().max <= 0) return identities_of(combiner);
  const auto block = [&](const UOp& number, const UOp&) {
    return reduce_block_at(number * reduce_block, combiner, length, terms, new_range);
  };
  if (length.bounds().max <= reduce_block) return block(index(0), boolean(true));
  return reduce_in_blocks(combiner, simplify(ceil_div(length, reduce_block)), block, new_range);
}

UOps reduce_in_sequence(const UOp& combiner, const UOp& length, const Terms& terms, const NewRange& new_range) {
  const UOps& identities = identities_of(combiner);
  const UOp step = new_range(Role::ordered, length);
  return results_of(loop(step, identities, combine(combiner, carried(step, identities), terms(step, boolean(true)))));
}

UOp contract_in_chunks(DType dtype, const UOp& length, const Terms& terms, const NewRange& new_range) {
  UOp zero = constant(dtype, 0);
  if (length.bounds().max <= 0) return zero;
  const auto chain = [&](const UOp& start) {
    const UOp k = new_range(Role::product, minimum(length - start, contract_chunk));
    const UOps factors = terms(start + k, boolean(true));
    return get(loop(k, {zero}, {fma(factors[0], factors[1], carried(k, 0, dtype))}), 0);
  };
  if (length.bounds().max <= contract_chunk) return zero + chain(index(0));
  const UOp chunk = new_range(Role::ordered, ceil_div(length, contract_chunk));
  return get(loop(chunk, {zero}, {carried(chunk, 0, dtype) + chain(chunk * contract_chunk)}), 0);
}

UOp accumulate(const UOp& length, const Terms& terms, const NewRange& new_range) {
  const UOp k = new_range(Role::ordered, length);
  const UOps factors = terms(k, boolean(true));
  return get(loop(k, {constant(f32, 0)}, {make(Op::Accumulate, {factors[0], factors[1], carried(k, 0, f32)})}), 0);
}

}  // namespace mind::schedule
