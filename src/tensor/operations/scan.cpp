// Scans. Each takes linear work, in an order that depends only on the length of the axis.
#include <limits>

#include "mind/reductions.h"
#include "tensor/check.h"
#include "tensor/operations/formulas.h"
#include "tensor/operations/reduction.h"
#include "tensor/promotion.h"
#include "uop/loops.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

/// A scan runs in sequence within blocks of this length, and takes in the totals of the blocks before, scanned alike.
constexpr int64_t scan_block = 256;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Each element gives way to the one before it along the last axis.
UOp delayed(const UOp& x, const UOp& first) { return pad(x, x.rank() - 1, index(1), index(-1), first); }
UOp reversed(const UOp& x) { return flip(x, x.rank() - 1); }

/// Along the last axis.
UOps running(const UOp& combiner, UOps values) {
  UOps shape = values[0].shape();
  const UOp length = shape.back();
  if (length.bounds().max <= scan_block || is_exporting()) return scan(combiner, values);
  const int axis = values[0].rank() - 1;
  const UOps& identities = identities_of(combiner);
  for (size_t slot = 0; slot < values.size(); ++slot) {
    values[slot] = cut_into_blocks(values[slot], axis, scan_block, identities[slot]);
  }
  const UOps within = scan(combiner, values);
  UOps totals;
  for (const UOp& part : within) totals.push_back(transpose(slice(part, axis + 1, index(scan_block - 1), index(1))));
  UOps before = running(combiner, totals);
  for (size_t slot = 0; slot < values.size(); ++slot) {
    before[slot] = broadcast(transpose(delayed(before[slot], identities[slot])), within[0].shape());
  }
  UOps results = combine(combiner, before, within);
  shape.back() = within[0].shape()[axis] * scan_block;
  for (UOp& whole : results) whole = slice(reshape(whole, shape), axis, index(0), length);
  return results;
}

UOp running(Op op, const UOp& x) { return running(combiner_of(op, x.dtype()), {x})[0]; }

/// h[i] = factors[i] * h[i - 1] + terms[i]. The gradients of the other scans are of this form, and so is its own.
UOp recurrence(const UOp& factors, const UOp& terms) {
  const DType dtype = terms.dtype();
  const UOp earlier = operand(dtype, 1), factor = operand(dtype, 2), term = operand(dtype, 3);
  // A zero stays one, even where the product of a whole block of factors has overflowed.
  const UOp next = where(equal(earlier, 0), term, factor * earlier + term);
  const UOp combiner = make_combiner({constant(dtype, 1), constant(dtype, 0)}, {operand(dtype, 0) * factor, next});
  return recurrence_kind(running(combiner, {factors, terms})[1], {factors, terms});
}

/// h[i] = factors[i + 1] * h[i + 1] + terms[i].
UOp backward_recurrence(const UOp& factors, const UOp& terms) {
  return reversed(recurrence(delayed(reversed(factors), constant(terms.dtype(), 0)), reversed(terms)));
}

UOp recurrence_adjoint(const UOp& h, const UOp& g, size_t input) {
  UOp of_terms = backward_recurrence(h[1], g);
  return input == 1 ? of_terms : of_terms * delayed(h, constant(h.dtype(), 0));
}

/// It divides by nothing, so zeros need no care.
UOp cumprod_adjoint(const UOp& y, const UOp& g, size_t) {
  return delayed(y, constant(y.dtype(), 1)) * backward_recurrence(y[1], g);
}

/// The sum of g[j] * exp(x[i] - y[j]) over j >= i, taken apart into factors that are at most 1.
UOp logcumsumexp_adjoint(const UOp& y, const UOp& g, size_t) {
  const auto share = [&](const UOp& part) { return unary(Op::Exp, where(equal(part, -infinity), part, part - y)); };
  return share(y[1]) * backward_recurrence(share(delayed(y, constant(y.dtype(), -infinity))), g);
}

UOp running_log_sum_exp(const UOp& x) {
  const DType dtype = x.dtype();
  const UOp combiner = make_combiner({constant(dtype, -infinity)}, {log_add_exp(operand(dtype, 0), operand(dtype, 1))});
  return logcumsumexp_kind(running(combiner, {x})[0], {x});
}

/// The position of the greatest (Max) or least (Min) so far.
UOp running_position(Op op, const UOp& x) {
  const DType value = x.dtype() == bool_ ? u8 : x.dtype();
  const UOp a = operand(value, 0), at_a = operand(i64, 1), b = operand(value, 2), at_b = operand(i64, 3);
  const UOp takes_b = (op == Op::Max ? b >= a : b <= a) | is_nan(b);
  const UOp combiner = make_combiner({identities_of(combiner_of(op, value))[0], constant(i64, 0)},
                                     {where(takes_b, b, a), where(takes_b, at_b, at_a)});
  return running(combiner, {cast(x, value), positions(x.shape(), x.rank() - 1, i64)})[1];
}

/// A tensor with one of its axes moved last, in the type that it is scanned in.
class ScanAxis {
 public:
  ScanAxis(const char* operation, UOp x, int axis)
      : operation_(operation), x_(std::move(x)), axis_(checked_axis(operation, x_, axis)) {}

  UOp graph() const {
    const UOp wide = cast(x_, widened(x_.dtype()));
    return x_.rank() == 0 ? reshape(wide, {index(1)}) : move_axis(wide, axis_, x_.rank() - 1);
  }

  Tensor finish(const UOp& rows) const {
    const UOp back = reshape(move_axis(rows, rows.rank() - 1, axis_), x_.shape());
    return result(operation_, is_float(rows.dtype()) ? cast(back, x_.dtype()) : back);
  }

 private:
  const char* operation_;
  UOp x_;
  int axis_;
};

Extremes running_extremes(const char* operation, Op op, const Tensor& x, int axis) {
  const ScanAxis rows(operation, graph_of(x), axis);
  const UOp found = running_position(op, rows.graph());
  return {rows.finish(make(Op::Gather, {rows.graph(), found}, Along{found.rank() - 1})), rows.finish(found)};
}

}  // namespace

constexpr CompositeKind detail::recurrence_kind{"recurrence", recurrence_adjoint};
constexpr CompositeKind detail::cumprod_kind{"cumprod", cumprod_adjoint};
constexpr CompositeKind detail::logcumsumexp_kind{"logcumsumexp", logcumsumexp_adjoint};

Tensor cumsum(const Tensor& x, int axis) {
  const ScanAxis rows("cumsum", counting(graph_of(x)), axis);
  return rows.finish(running(Op::Add, rows.graph()));
}

Tensor cumprod(const Tensor& x, int axis) {
  const ScanAxis rows("cumprod", counting(graph_of(x)), axis);
  return rows.finish(cumprod_kind(running(Op::Mul, rows.graph()), {rows.graph()}));
}

Tensor logcumsumexp(const Tensor& x, int axis) {
  const ScanAxis rows("logcumsumexp", cast(graph_of(x), floating(x.dtype())), axis);
  return rows.finish(running_log_sum_exp(rows.graph()));
}

Extremes cummax(const Tensor& x, int axis) { return running_extremes("cummax", Op::Max, x, axis); }
Extremes cummin(const Tensor& x, int axis) { return running_extremes("cummin", Op::Min, x, axis); }

Tensor diff(const Tensor& x, int n, int axis) {
  UOp v = graph_of(x);
  const int along = checked_axis("diff", v, axis);
  if (v.rank() == 0) throw ShapeError("diff: needs at least one axis, not []");
  if (n < 0) fail<Error>("diff: n must be at least 0, not {}", n);
  for (int i = 0; i < n && !equals(v.shape()[along], 0); ++i) {
    const UOp count = maximum(v.shape()[along] - 1, 0);
    v = binary(v.dtype() == bool_ ? Op::Xor : Op::Sub, slice(v, along, index(1), count),
               slice(v, along, index(0), count));
  }
  return result("diff", v);
}

}  // namespace mind
