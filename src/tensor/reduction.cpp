#include "tensor/reduction.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "mind/reductions.h"
#include "tensor/check.h"
#include "tensor/promotion.h"
#include "uop/build.h"
#include "uop/infer.h"
#include "uop/loops.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

/// A cumulative sum runs in sequence within blocks of this length, and adds the blocks' totals, summed alike.
constexpr int64_t scan_block = 256;

std::vector<int> all_axes(const UOp& x) {
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

UOps extents_where(const UOp& x, const std::vector<int>& axes, bool listed) {
  UOps extents;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if ((std::ranges::count(axes, axis) > 0) == listed) extents.push_back(x.shape()[axis]);
  }
  return extents;
}

UOp count_of(const UOp& x, const std::vector<int>& axes) { return product_of(extents_where(x, axes, true)); }

using Reduction = UOp (*)(const char* operation, const UOp& x, const std::vector<int>& axes);

Tensor reduced(const char* operation, Reduction reduction, const Tensor& tensor, const Axes* given = nullptr,
               bool keepdim = false) {
  const UOp x = graph_of(tensor);
  const std::vector<int> axes = given != nullptr ? checked_axes(operation, x, *given) : all_axes(x);
  const UOp kept = reduction(operation, x, axes);
  return result(operation, keepdim ? kept : reshape(kept, extents_where(x, axes, false)));
}

UOp counting(const UOp& x) { return is_float(x.dtype()) || x.dtype() == u64 ? x : cast(x, i64); }

void require_elements(const char* operation, const UOp& x, const std::vector<int>& axes) {
  if (equals(count_of(x, axes), 0)) {
    fail<ShapeError>("{}: an empty axis of {} has no extreme", operation, shape_text(x));
  }
}

UOp total(const char*, const UOp& x, const std::vector<int>& axes) { return reduce_over(Op::Add, counting(x), axes); }
UOp product(const char*, const UOp& x, const std::vector<int>& axes) { return reduce_over(Op::Mul, counting(x), axes); }

template <Op op>
UOp extreme(const char* operation, const UOp& x, const std::vector<int>& axes) {
  require_elements(operation, x, axes);
  return reduce_over(x.dtype() != bool_ ? op : op == Op::Max ? Op::Or : Op::And, x, axes);
}

UOp average(const char* operation, const UOp& x, const std::vector<int>& axes) {
  require_float(operation, x);
  const DType wide = widened(x.dtype());
  return cast(reduce_over(Op::Add, cast(x, wide), axes) / cast(count_of(x, axes), wide), x.dtype());
}

UOp variance(const char* operation, const UOp& x, const std::vector<int>& axes) {
  require_float(operation, x);
  const UOp wide = cast(x, widened(x.dtype())), centred = wide - broadcast(average(operation, wide, axes), x.shape());
  const UOp freedom = cast(maximum(count_of(x, axes) - 1, 0), wide.dtype());
  return cast(reduce_over(Op::Add, centred * centred, axes) / freedom, x.dtype());
}

UOp smooth_maximum(const char*, const UOp& x, const std::vector<int>& axes) {
  return cast(log_sum_exp(cast(x, widened(floating(x.dtype()))), axes), floating(x.dtype()));
}

Tensor position_of(const char* operation, Op op, const Tensor& tensor, std::optional<int> axis) {
  UOp x = graph_of(tensor);
  const int along = axis ? checked_axis(operation, x, *axis) : 0;
  if (!axis || x.rank() == 0) x = reshape(x, {elements_of(x)});
  require_elements(operation, x, {along});
  return result(operation, cast(select_extreme(op, move_axis(x, along, x.rank() - 1))[1], i64));
}

UOp running_sum(const UOp& x) {
  const UOp add = combiner_of(Op::Add, x.dtype());
  const UOp &length = x.shape().back(), &nothing = identities_of(add)[0];
  if (length.bounds().max <= scan_block) return scan(add, {x})[0];
  const int axis = x.rank() - 1;
  const UOp within = scan(add, {cut_into_blocks(x, axis, scan_block, nothing)})[0];
  const UOp totals = transpose(slice(within, axis + 1, index(scan_block - 1), index(1)));
  const UOp before = transpose(pad(running_sum(totals), axis + 1, index(1), index(-1), nothing));
  UOps padded = x.shape();
  padded.back() = within.shape()[axis] * scan_block;
  return slice(reshape(broadcast(before, within.shape()) + within, padded), axis, index(0), length);
}

}  // namespace

UOp detail::reduce_over(Op op, const UOp& x, std::vector<int> axes) {
  std::ranges::sort(axes);
  UOps rows = extents_where(x, axes, false), kept = x.shape();
  rows.push_back(count_of(x, axes));
  std::vector<int> order = all_axes(x);
  std::erase_if(order, [&](int axis) { return std::ranges::binary_search(axes, axis); });
  order.insert(order.end(), axes.begin(), axes.end());
  for (const int axis : axes) kept[axis] = index(1);

  const DType wide = widened(x.dtype());
  const UOp lined_up = reshape(permute(cast(x, wide), order), rows);
  const UOp folded = equals(rows.back(), 1) ? lined_up : reduce(combiner_of(op, wide), {lined_up})[0];
  // Sums start from -0.0, which changes no term. This makes the sum of nothing, or of negative zeros, +0.0.
  return reshape(cast(op == Op::Add ? folded + 0 : folded, x.dtype()), kept);
}

UOp detail::reduce_all(Op op, const UOp& x) { return reshape(reduce_over(op, x, all_axes(x)), {}); }
UOp detail::reduce_rows(Op op, const UOp& x) { return broadcast(reduce_over(op, x, {x.rank() - 1}), x.shape()); }

UOps detail::select_extreme(Op op, const UOp& x) {
  const DType value = x.dtype() == bool_ ? u8 : widened(x.dtype());
  const DType place = x.shape().back().bounds().max < bounds_of(i32).max ? i32 : i64;
  const UOp a = operand(value, 0), at_a = operand(place, 1), b = operand(value, 2), at_b = operand(place, 3);
  const auto beats = [&](const UOp& one, const UOp& other) {
    const UOp better = op == Op::Max ? one > other : one < other;
    return is_float(value) ? better | (is_nan(one) & ~is_nan(other)) : better;
  };
  const UOp takes_b = beats(b, a) | (~beats(a, b) & (at_b < at_a));
  const UOp combiner = make_combiner({identities_of(combiner_of(op, value))[0], constant(place, bounds_of(place).max)},
                                     {where(takes_b, b, a), where(takes_b, at_b, at_a)});
  const UOps found = reduce(combiner, {cast(x, value), positions(x.shape(), x.rank() - 1, place)});
  return {cast(found[0], x.dtype()), found[1]};
}

UOp detail::log_sum_exp(const UOp& x, const std::vector<int>& axes) {
  const UOp greatest = make(Op::Detach, {reduce_over(Op::Max, x, axes)});
  const UOp shift = where(equal(unary(Op::Abs, greatest), std::numeric_limits<double>::infinity()), 0, greatest);
  return unary(Op::Log, reduce_over(Op::Add, unary(Op::Exp, x - broadcast(shift, x.shape())), axes)) + shift;
}

Tensor sum(const Tensor& x) { return reduced("sum", total, x); }
Tensor prod(const Tensor& x) { return reduced("prod", product, x); }
Tensor mean(const Tensor& x) { return reduced("mean", average, x); }
Tensor max(const Tensor& x) { return reduced("max", extreme<Op::Max>, x); }
Tensor min(const Tensor& x) { return reduced("min", extreme<Op::Min>, x); }
Tensor var(const Tensor& x) { return reduced("var", variance, x); }
Tensor logsumexp(const Tensor& x) { return reduced("logsumexp", smooth_maximum, x); }

Tensor sum(const Tensor& x, const Axes& axes, bool keepdim) { return reduced("sum", total, x, &axes, keepdim); }
Tensor prod(const Tensor& x, const Axes& axes, bool keepdim) { return reduced("prod", product, x, &axes, keepdim); }
Tensor mean(const Tensor& x, const Axes& axes, bool keepdim) { return reduced("mean", average, x, &axes, keepdim); }
Tensor max(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduced("max", extreme<Op::Max>, x, &axes, keepdim);
}
Tensor min(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduced("min", extreme<Op::Min>, x, &axes, keepdim);
}
Tensor var(const Tensor& x, const Axes& axes, bool keepdim) { return reduced("var", variance, x, &axes, keepdim); }
Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduced("logsumexp", smooth_maximum, x, &axes, keepdim);
}

Tensor argmax(const Tensor& x) { return position_of("argmax", Op::Max, x, {}); }
Tensor argmin(const Tensor& x) { return position_of("argmin", Op::Min, x, {}); }
Tensor argmax(const Tensor& x, int axis) { return position_of("argmax", Op::Max, x, axis); }
Tensor argmin(const Tensor& x, int axis) { return position_of("argmin", Op::Min, x, axis); }

Tensor cumsum(const Tensor& x, int axis) {
  const UOp input = counting(graph_of(x));
  const int along = checked_axis("cumsum", input, axis), last = input.rank() - 1;
  if (input.rank() == 0) return result("cumsum", input);
  const UOp sums = running_sum(move_axis(cast(input, widened(input.dtype())), along, last));
  return result("cumsum", cast(move_axis(sums, last, along), input.dtype()));
}

}  // namespace mind
