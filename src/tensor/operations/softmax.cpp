#include "tensor/operations/softmax.h"

#include "mind/normalization.h"
#include "tensor/check.h"
#include "tensor/composite.h"
#include "tensor/operations/reduction.h"
#include "tensor/promotion.h"
#include "uop/build.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

/// Applies `function` with `axis` last, and in f32 or wider.
Tensor along_axis(const char* operation, const Tensor& tensor, int axis, UOp (*function)(const UOp&)) {
  const UOp given = graph_of(tensor);
  require_float(operation, given);
  const int along = checked_axis(operation, given, axis);
  const UOp x = cast(given.rank() == 0 ? reshape(given, {index(1)}) : given, widened(given.dtype()));
  const UOp y = move_axis(function(move_axis(x, along, x.rank() - 1)), x.rank() - 1, along);
  return result(operation, cast(reshape(y, given.shape()), given.dtype()));
}

UOp row_sums(const UOp& x) { return reduce_over(Op::Add, x, {x.rank() - 1}); }
UOp shifted(const UOp& x) { return x - reduce_rows(Op::Max, x); }
UOp log_of_total(const UOp& x) { return unary(Op::Log, row_sums(unary(Op::Exp, shifted(x)))); }

UOp label_loss_adjoint(const UOp& losses, const UOp& gradient, size_t) {
  const UOp& logits = losses[1];
  const UOp is_label = equal(positions(logits.shape(), logits.rank() - 1, i64), broadcast(losses[2], logits.shape()));
  return (softmax_rows(logits) - cast(is_label, logits.dtype())) * broadcast(gradient, logits.shape());
}

}  // namespace

constexpr CompositeKind detail::softmax_kind{
    "softmax", [](const UOp& y, const UOp& g, size_t) { return y * (g - reduce_rows(Op::Add, g * y)); }};
constexpr CompositeKind detail::log_softmax_kind{
    "log_softmax", [](const UOp& y, const UOp& g, size_t) { return g - unary(Op::Exp, y) * reduce_rows(Op::Add, g); }};
constexpr CompositeKind detail::label_loss_kind{"label_loss", label_loss_adjoint};

UOp detail::softmax_rows(const UOp& x) {
  const UOp powers = unary(Op::Exp, shifted(x));
  return softmax_kind(powers * broadcast(1 / row_sums(powers), x.shape()), {x});
}

UOp detail::log_softmax_rows(const UOp& x) {
  return log_softmax_kind(shifted(x) - broadcast(log_of_total(x), x.shape()), {x});
}

UOp detail::label_losses(const UOp& logits, const UOp& labels) {
  const int last = logits.rank() - 1;
  const UOp picked = make(Op::Gather, {logits, labels}, Along{last}) - reduce_over(Op::Max, logits, {last});
  return label_loss_kind(log_of_total(logits) - picked, {logits, labels});
}

Tensor softmax(const Tensor& x, int axis) { return along_axis("softmax", x, axis, softmax_rows); }
Tensor log_softmax(const Tensor& x, int axis) { return along_axis("log_softmax", x, axis, log_softmax_rows); }

}  // namespace mind
