#include "mind/attention.h"

#include <cmath>

#include "mind/elementwise.h"
#include "tensor/check.h"
#include "tensor/composite.h"
#include "tensor/faults.h"
#include "tensor/layers/blocked_attention.h"
#include "tensor/operations/random.h"
#include "tensor/promotion.h"
#include "tensor/thread_state.h"
#include "tensor/trace.h"
#include "uop/build.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

void check_operands(const UOp& q, const UOp& k, const UOp& v) {
  const auto refuse = [&](const char* reason) {
    fail<ShapeError>("attention: {}, in q {}, k {} and v {}", reason, shape_text(q), shape_text(k), shape_text(v));
  };
  if (q.rank() != 4 || k.rank() != 4 || v.rank() != 4) refuse("each must be [batch, heads, length, width]");
  if (q.shape()[0] != k.shape()[0] || k.shape()[0] != v.shape()[0]) refuse("the batches differ");
  if (k.shape()[1] != v.shape()[1] || k.shape()[2] != v.shape()[2]) refuse("k and v differ in heads or length");
  if (q.shape()[3] != k.shape()[3]) refuse("q and k differ in width");
  if (q.shape()[1] != k.shape()[1] && (equals(k.shape()[1], 0) || !equals(simplify(q.shape()[1] % k.shape()[1]), 0))) {
    refuse("the heads of q are no multiple of those of k");
  }
  require_float("attention", q);
  require_same_dtype("attention", q, k);
  require_same_dtype("attention", q, v);
}

UOp checked_mask(const UOp& mask, const UOps& scores) {
  if (broadcast_shape("attention", mask.shape(), scores) != scores) {
    fail<ShapeError>("attention: the mask {} is larger than [batch, heads, queries, keys]", shape_text(mask));
  }
  if (is_integer(mask.dtype())) {
    fail<DTypeError>("attention: the mask must hold bools or floats, not {}", name_of(mask.dtype()));
  }
  return broadcast(mask, scores);
}

UOp checked_lengths(const UOp& given, const UOp& k, device::Device& device) {
  if (given.rank() > 1 || !(equals(elements_of(given), 1) || elements_of(given) == k.shape()[0])) {
    fail<ShapeError>("attention: needs one length, or one for each row of {}, not {}", shape_text(k),
                     shape_text(given));
  }
  if (!is_integer(given.dtype())) {
    fail<DTypeError>("attention: lengths must be integers, not {}", name_of(given.dtype()));
  }
  const UOp lengths = as_indices(given);
  report_unless_in_range("attention", (lengths < 0) | (lengths > cast(k.shape()[2], i64)), k.shape()[2], device);
  return reshape(lengths, {elements_of(given), index(1), index(1), index(1), index(1)});
}

UOp rotary_frequencies(const UOp& x, const RotaryOptions& options, DType dtype) {
  const UOp& width = x.shape().back();
  if (options.frequencies.defined()) {
    const UOp given = graph_of(options.frequencies);
    if (given.rank() != 1 || simplify(width - 2 * given.shape()[0]).bounds().min < 0) {
      fail<ShapeError>("rotary: the frequencies {} must be a list, of at most half the width of {}", shape_text(given),
                       shape_text(x));
    }
    return cast(given, dtype);
  }
  if (!equals(simplify(width % 2), 0)) fail<ShapeError>("rotary: the width of {} must be even", shape_text(x));
  if (!(options.base > 0)) fail<Error>("rotary: the base must be positive, not {}", options.base);
  const UOp exponents = positions({simplify(floor_div(width, 2))}, 0, dtype) * 2 / cast(width, dtype);
  return 1 / binary(Op::Pow, constant(dtype, options.base), exponents);
}

/// Broadcasts to `x`, but for its last axis.
UOp rotary_positions(const UOp& x, const Operand& operand) {
  const UOp& length = x.shape().end()[-2];
  const Tensor& tensor = Access::tensor(operand);
  if (!tensor.defined() || tensor.rank() == 0) {
    return graph_of(result("rotary", positions({length, index(1)}, 0, i64), &device_of(x)) + operand);
  }
  const UOp given = graph_of(tensor);
  const bool by_row =
      given.rank() == 2 && x.rank() > 2 && (given.shape()[0] == x.shape()[0] || equals(given.shape()[0], 1));
  if (given.shape().back() != length || (given.rank() > 1 && !by_row)) {
    fail<ShapeError>("rotary: the positions for {} must be [length] or [batch, length], not {}", shape_text(x),
                     shape_text(given));
  }
  UOps shape(x.rank(), index(1));
  if (by_row) shape[0] = given.shape()[0];
  shape.end()[-2] = length;
  return reshape(given, shape);
}

}  // namespace

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  const UOp queries = autocast(graph_of(q)), keys = autocast(graph_of(k)), values = autocast(graph_of(v));
  check_operands(queries, keys, values);
  UOps operands{queries, keys, values};
  for (const Tensor& optional : {options.mask, options.lengths}) {
    if (optional.defined()) operands.push_back(graph_of(optional));
  }
  device::Device& device = *define("attention", tuple(operands))->device;
  const UOps shape{queries.shape()[0], queries.shape()[1], queries.shape()[2], keys.shape()[2]};
  check_size("attention", shape);
  if (!(options.dropout >= 0 && options.dropout <= 1)) {
    fail<Error>("attention: the probability of dropout must be from 0 to 1, not {}", options.dropout);
  }

  const DType wide = widened(queries.dtype());
  const UOp scale = options.scale
                        ? number(*options.scale, wide, device)
                        : cast(1 / unary(Op::Sqrt, cast(maximum(queries.shape()[3], 1), widest_float(device))), wide);
  const UOp& heads = keys.shape()[1];
  const auto grouped = [&](const UOp& x) {
    return reshape_axis(x, 1, {heads, x.shape()[1] == heads ? index(1) : floor_div(x.shape()[1], heads)});
  };
  Attention checked{.q = grouped(queries), .k = grouped(keys), .v = grouped(values), .scale = scale};
  if (options.mask.defined()) checked.mask = grouped(checked_mask(graph_of(options.mask), shape));
  if (options.lengths.defined()) checked.lengths = checked_lengths(graph_of(options.lengths), keys, device);
  if (options.dropout != 0) {
    checked.draw = next_key(device);
    checked.probability = number(options.dropout, f32, device);
    checked.gain = number(options.dropout < 1 ? 1 / (1 - options.dropout) : 0, wide, device);
  }
  checked.causal = options.causal;
  // Without chains, computing scores again would save nothing.
  const Target* target = accelerator_of(device);
  checked.by_blocks =
      target != nullptr ? !target->has_workgroups() : current_context().config().cpu_backend != "interp";
  checked.by_blocks &= !is_exporting();
  const UOp attended = reshape(blocked_attention(checked), {shape[0], shape[1], shape[2], values.shape()[3]});
  return result("attention", cast(attended, queries.dtype()));
}

Tensor rotary(const Tensor& x, const Operand& positions, const RotaryOptions& options) {
  const UOp given = graph_of(x);
  require_float("rotary", given);
  if (given.rank() < 2) fail<ShapeError>("rotary: needs [..., length, width], not {}", shape_text(given));
  const DType wide = widened(given.dtype());
  const int last = given.rank() - 1, side = options.interleaved ? last + 1 : last;
  const UOp frequencies = rotary_frequencies(given, options, wide),
            places = cast(rotary_positions(given, positions), wide);
  const UOp &pairs = frequencies.shape()[0], turned = simplify(2 * pairs);
  const UOps table = broadcast_shape("rotary", places.shape(), {pairs});
  const UOp angles = broadcast(places, table) * broadcast(frequencies, table);

  // With an axis for the two sides of each pair, a feature's partner is a flip away.
  const auto paired = [&](const UOp& features, const UOp& sides) {
    return reshape_axis(features, features.rank() - 1, options.interleaved ? UOps{pairs, sides} : UOps{sides, pairs});
  };
  const UOp both = paired(cast(slice(given, last, index(0), turned), wide), index(2));
  const auto of_angles = [&](Op op) { return broadcast(paired(unary(op, angles), index(1)), both.shape()); };
  const UOp partner = flip(both, side);
  const UOp signed_partner = uop::where(uop::positions(both.shape(), side, i64) < 1, -partner, partner);
  UOps shape = given.shape();
  shape.back() = turned;
  const UOp rotated =
      cast(reshape(both * of_angles(Op::Cos) + signed_partner * of_angles(Op::Sin), shape), given.dtype());
  if (turned == given.shape().back()) return result("rotary", rotated);
  const UOp rest = slice(given, last, turned, given.shape().back() - turned);
  return result("rotary", make(Op::Concat, {rotated, rest}, Along{last}));
}

}  // namespace mind
