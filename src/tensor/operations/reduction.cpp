#include "tensor/operations/reduction.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mind/reductions.h"
#include "tensor/check.h"
#include "tensor/operations/formulas.h"
#include "tensor/promotion.h"
#include "uop/build.h"
#include "uop/infer.h"
#include "uop/loops.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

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

/// `reduction` takes the operation's name, a graph and its axes, which it keeps with an extent of 1.
template <class Reduction>
Tensor reduced(const char* operation, Reduction reduction, const Tensor& tensor, const Axes* given = nullptr,
               bool keepdim = false) {
  const UOp x = graph_of(tensor);
  const std::vector<int> axes = given != nullptr ? checked_axes(operation, x, *given) : all_axes(x);
  const UOp kept = reduction(operation, x, axes);
  return result(operation, keepdim ? kept : reshape(kept, extents_where(x, axes, false)));
}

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
  return cast(mean_over(cast(x, widened(x.dtype())), axes), x.dtype());
}

template <Op op>
UOp logical(const char*, const UOp& x, const std::vector<int>& axes) {
  return reduce_over(op, cast(x, bool_), axes);
}

UOp nonzeros(const char* operation, const UOp& x, const std::vector<int>& axes) {
  return total(operation, cast(x, bool_), axes);
}

UOp total_of_numbers(const char* operation, const UOp& x, const std::vector<int>& axes) {
  return total(operation, is_float(x.dtype()) ? where(is_nan(x), 0, x) : x, axes);
}

UOp average_of_numbers(const char* operation, const UOp& x, const std::vector<int>& axes) {
  require_float(operation, x);
  const UOp wide = cast(x, widened(x.dtype())), count = cast(total(operation, ~is_nan(wide), axes), wide.dtype());
  return cast(total_of_numbers(operation, wide, axes) / count, x.dtype());
}

/// The same, but its zeros pass no gradient. Before a root, that picks 0 where the slope is infinite.
UOp flat_at_zero(const UOp& x) { return where(equal(x, 0), 0, x); }

struct Spread {
  double correction;
  bool root;

  UOp operator()(const char* operation, const UOp& x, const std::vector<int>& axes) const {
    require_float(operation, x);
    const UOp wide = cast(x, widened(x.dtype())), centred = wide - broadcast(average(operation, wide, axes), x.shape());
    const UOp freedom = cast(count_of(x, axes), wide.dtype()) - number(correction, wide.dtype(), device_of(x));
    const UOp variance = reduce_over(Op::Add, centred * centred, axes) / maximum(freedom, 0);
    return cast(root ? unary(Op::Sqrt, flat_at_zero(variance)) : variance, x.dtype());
  }
};

struct Norm {
  double order;

  UOp operator()(const char* operation, const UOp& x, const std::vector<int>& axes) const {
    require_float(operation, x);
    if (std::isnan(order)) fail<Error>("{}: the order is NaN", operation);
    if (order < 0 || std::isinf(order)) require_elements(operation, x, axes);
    return cast(of(cast(x, widened(x.dtype())), axes, device_of(x)), x.dtype());
  }

  UOp of(const UOp& x, const std::vector<int>& axes, device::Device& device) const {
    const UOp size = unary(Op::Abs, x);
    if (order == 0) return cast(reduce_over(Op::Add, counting(cast(x, bool_)), axes), x.dtype());
    if (order == 1) return reduce_over(Op::Add, size, axes);
    if (order == 2) return unary(Op::Sqrt, flat_at_zero(reduce_over(Op::Add, x * x, axes)));
    if (std::isinf(order)) return reduce_over(order > 0 ? Op::Max : Op::Min, size, axes);
    const auto power = [&](const UOp& base, double exponent) {
      return binary(Op::Pow, flat_at_zero(base), number(exponent, x.dtype(), device));
    };
    return power(reduce_over(Op::Add, power(size, order), axes), 1 / order);
  }
};

UOp smooth_maximum(const char*, const UOp& x, const std::vector<int>& axes) {
  return cast(log_sum_exp(cast(x, widened(floating(x.dtype()))), axes), floating(x.dtype()));
}

Tensor position_of(const char* operation, Op op, const Tensor& tensor, std::optional<int> axis, bool keepdim = false) {
  UOp x = graph_of(tensor);
  const int along = axis ? checked_axis(operation, x, *axis) : 0;
  UOps kept = x.shape();
  if (x.rank() > 0) kept[along] = index(1);
  if (!axis || x.rank() == 0) x = reshape(x, {elements_of(x)});
  require_elements(operation, x, {along});
  const UOp found = cast(select_extreme(op, move_axis(x, along, x.rank() - 1))[1], i64);
  return result(operation, keepdim ? reshape(found, kept) : found);
}

}  // namespace

UOp detail::counting(const UOp& x) { return is_float(x.dtype()) ? x : cast(x, i64); }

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
  UOp y = reshape(cast(op == Op::Add ? folded + 0 : folded, x.dtype()), kept);
  if (!is_exporting()) return y;
  axes.insert(axes.begin(), static_cast<int>(op));
  return named("reduce", y, {x}, {axes.begin(), axes.end()});
}

UOp detail::mean_over(const UOp& x, const std::vector<int>& axes) {
  const UOp mean = reduce_over(Op::Add, x, axes) / cast(count_of(x, axes), x.dtype());
  return named("mean", mean, {x}, {axes.begin(), axes.end()});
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
  const UOp shift = where(is_infinite(greatest), 0, greatest);
  return unary(Op::Log, reduce_over(Op::Add, unary(Op::Exp, x - broadcast(shift, x.shape())), axes)) + shift;
}

Tensor sum(const Tensor& x) { return reduced("sum", total, x); }
Tensor prod(const Tensor& x) { return reduced("prod", product, x); }
Tensor mean(const Tensor& x) { return reduced("mean", average, x); }
Tensor max(const Tensor& x) { return reduced("max", extreme<Op::Max>, x); }
Tensor min(const Tensor& x) { return reduced("min", extreme<Op::Min>, x); }
Tensor logsumexp(const Tensor& x) { return reduced("logsumexp", smooth_maximum, x); }
Tensor all(const Tensor& x) { return reduced("all", logical<Op::And>, x); }
Tensor any(const Tensor& x) { return reduced("any", logical<Op::Or>, x); }
Tensor count_nonzero(const Tensor& x) { return reduced("count_nonzero", nonzeros, x); }
Tensor nansum(const Tensor& x) { return reduced("nansum", total_of_numbers, x); }
Tensor nanmean(const Tensor& x) { return reduced("nanmean", average_of_numbers, x); }
Tensor var(const Tensor& x) { return var(x, VarianceOptions()); }
Tensor stddev(const Tensor& x) { return stddev(x, VarianceOptions()); }
Tensor norm(const Tensor& x, double order) { return reduced("norm", Norm{order}, x); }

Tensor sum(const Tensor& x, const Axes& axes, bool keepdim) { return reduced("sum", total, x, &axes, keepdim); }
Tensor prod(const Tensor& x, const Axes& axes, bool keepdim) { return reduced("prod", product, x, &axes, keepdim); }
Tensor mean(const Tensor& x, const Axes& axes, bool keepdim) { return reduced("mean", average, x, &axes, keepdim); }
Tensor max(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduced("max", extreme<Op::Max>, x, &axes, keepdim);
}
Tensor min(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduced("min", extreme<Op::Min>, x, &axes, keepdim);
}
Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduced("logsumexp", smooth_maximum, x, &axes, keepdim);
}
Tensor all(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduced("all", logical<Op::And>, x, &axes, keepdim);
}
Tensor any(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduced("any", logical<Op::Or>, x, &axes, keepdim);
}
Tensor count_nonzero(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduced("count_nonzero", nonzeros, x, &axes, keepdim);
}
Tensor nansum(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduced("nansum", total_of_numbers, x, &axes, keepdim);
}
Tensor nanmean(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduced("nanmean", average_of_numbers, x, &axes, keepdim);
}
Tensor var(const Tensor& x, const VarianceOptions& options) { return var(x, all_axes(graph_of(x)), options); }
Tensor var(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  return reduced("var", Spread{.correction = options.correction, .root = false}, x, &axes, options.keepdim);
}
Tensor stddev(const Tensor& x, const VarianceOptions& options) { return stddev(x, all_axes(graph_of(x)), options); }
Tensor stddev(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  return reduced("stddev", Spread{.correction = options.correction, .root = true}, x, &axes, options.keepdim);
}
Tensor norm(const Tensor& x, double order, const Axes& axes, bool keepdim) {
  return reduced("norm", Norm{order}, x, &axes, keepdim);
}

Tensor trace(const Tensor& matrix) {
  const UOp x = graph_of(matrix);
  if (x.rank() != 2) fail<ShapeError>("trace: needs a matrix, not {}; sum its diagonal() instead", shape_text(x));
  return sum(matrix.diagonal());
}

Tensor argmax(const Tensor& x) { return position_of("argmax", Op::Max, x, {}); }
Tensor argmax(const Tensor& x, int axis) { return argmax(x, axis, false); }
Tensor argmax(const Tensor& x, int axis, bool keepdim) { return position_of("argmax", Op::Max, x, axis, keepdim); }
Tensor argmin(const Tensor& x) { return position_of("argmin", Op::Min, x, {}); }
Tensor argmin(const Tensor& x, int axis) { return argmin(x, axis, false); }
Tensor argmin(const Tensor& x, int axis, bool keepdim) { return position_of("argmin", Op::Min, x, axis, keepdim); }

}  // namespace mind
