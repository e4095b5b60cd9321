// Pooling, normalisation and losses.
#include "mind/layers.h"
#include "tensor/check.h"
#include "tensor/composite.h"
#include "tensor/faults.h"
#include "tensor/promotion.h"
#include "tensor/random.h"
#include "tensor/reduction.h"
#include "tensor/windows.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

constexpr int64_t ignored_label = -100;
constexpr double layer_norm_epsilon = 1e-5;

/// [..., height, width] to [..., rows, columns, elements of a window].
UOp pooling_windows(const char* operation, const UOp& x, const Axes& kernel, const PoolOptions& options,
                    const UOp& fill) {
  if (x.rank() < 2) fail<ShapeError>("{}: needs [..., height, width], not {}", operation, shape_text(x));
  const auto sizes = per_axis(operation, "the kernel", kernel, 2, 1);
  const auto strides = per_axis(operation, "stride", options.stride.empty() ? kernel : options.stride, 2, 1);
  const auto paddings = per_axis(operation, "padding", options.padding, 2, 0);
  const std::vector<Slide> slides{{sizes[0], strides[0], paddings[0], 1}, {sizes[1], strides[1], paddings[1], 1}};
  if (paddings[0] * 2 > sizes[0] || paddings[1] * 2 > sizes[1]) {
    fail<ShapeError>("{}: padding [{}] is more than half the kernel [{}]", operation, support::join(paddings),
                     support::join(sizes));
  }
  check_windows(operation, x, slides);
  const UOp view = windows(x, slides, fill);
  UOps shape(view.shape().begin(), view.shape().end() - 1);
  shape.back() = index(sizes[0] * sizes[1]);
  return reshape(view, shape);
}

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

UOp softmax_rows(const UOp& x) {
  const UOp powers = unary(Op::Exp, shifted(x));
  return softmax_kind(powers * broadcast(1 / row_sums(powers), x.shape()), {x});
}

UOp log_softmax_rows(const UOp& x) {
  return log_softmax_kind(shifted(x) - broadcast(unary(Op::Log, row_sums(unary(Op::Exp, shifted(x)))), x.shape()), {x});
}

UOp normalized_rows(const UOp& x) {
  const UOp length = cast(x.shape().back(), x.dtype());
  const UOp centred = x - broadcast(row_sums(x) / length, x.shape());
  const UOp deviation = unary(Op::Sqrt, row_sums(centred * centred) / length + layer_norm_epsilon);
  return centred * broadcast(1 / deviation, x.shape());
}

/// -log softmax(logits)[label] for each row. `labels` has a last axis of 1.
UOp label_losses(const UOp& logits, const UOp& labels) {
  const int last = logits.rank() - 1;
  const UOp picked = make(Op::Gather, {logits, labels}, Along{last}) - reduce_over(Op::Max, logits, {last});
  return label_loss_kind(unary(Op::Log, row_sums(unary(Op::Exp, shifted(logits)))) - picked, {logits, labels});
}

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

Tensor max_pool2d(const Tensor& x, const Axes& kernel, const PoolOptions& options) {
  const UOp input = graph_of(x);
  const UOp least = identities_of(combiner_of(Op::Max, widened(input.dtype())))[0];
  const UOp view = pooling_windows("max_pool2d", cast(input, least.dtype()), kernel, options, least);
  return result("max_pool2d", cast(select_extreme(Op::Max, view)[0], input.dtype()));
}

Tensor avg_pool2d(const Tensor& x, const Axes& kernel, const PoolOptions& options) {
  const UOp input = graph_of(x);
  require_float("avg_pool2d", input);
  const DType wide = widened(input.dtype());
  const UOp view = pooling_windows("avg_pool2d", cast(input, wide), kernel, options, constant(wide, 0));
  const UOp means = reshape_axis(row_sums(view), input.rank(), {}) / cast(view.shape().back(), wide);
  return result("avg_pool2d", cast(means, input.dtype()));
}

Tensor softmax(const Tensor& x, int axis) { return along_axis("softmax", x, axis, softmax_rows); }
Tensor log_softmax(const Tensor& x, int axis) { return along_axis("log_softmax", x, axis, log_softmax_rows); }
Tensor layer_norm(const Tensor& x, const LayerNormOptions&) { return along_axis("layer_norm", x, -1, normalized_rows); }

Tensor dropout(const Tensor& x, double p) {
  const UOp input = graph_of(x);
  require_float("dropout", input);
  if (!(p >= 0 && p <= 1)) fail<Error>("dropout: the probability must be from 0 to 1, not {}", p);
  device::Device& device = device_of(input);
  const DType wide = widened(input.dtype());
  const UOp kept = uniform(input.shape(), f32, device) >= number(p, f32, device);
  const UOp scale = uop::where(kept, number(p < 1 ? 1 / (1 - p) : 0, wide, device), 0);
  return result("dropout", cast(cast(input, wide) * scale, input.dtype()));
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions&) {
  const UOp given = graph_of(logits), targets = graph_of(labels);
  require_float("cross_entropy", given);
  if (given.rank() == 0) throw ShapeError("cross_entropy: the logits need an axis of classes");
  define("cross_entropy", tuple({given, targets}));  // checks the devices before a fault can be reported
  const int last = given.rank() - 1, class_axis = std::min(last, 1);
  const UOp x = move_axis(cast(given, widened(given.dtype())), class_axis, last);
  const UOp& classes = x.shape().back();
  UOps rows(x.shape().begin(), x.shape().end() - 1);
  const auto finish = [&](const UOp& losses, const UOp& count) {
    return result("cross_entropy", cast(reduce_all(Op::Add, losses) / cast(count, x.dtype()), given.dtype()));
  };
  if (is_float(targets.dtype()) && targets.shape() == given.shape()) {
    return finish(-log_softmax_rows(x) * move_axis(cast(targets, x.dtype()), class_axis, last), product_of(rows));
  }
  if (targets.shape() != rows || equals(classes, 0)) {
    fail<ShapeError>("cross_entropy: the logits {} need a label for each row, not {}", shape_text(given),
                     shape_text(targets));
  }
  if (!is_integer(targets.dtype())) {
    fail<DTypeError>("cross_entropy: class labels must be integers, not {}", name_of(targets.dtype()));
  }
  rows.push_back(index(1));
  const UOp label = reshape(as_indices(targets), rows), counts = ~equal(label, ignored_label);
  report_unless_in_range("cross_entropy", counts & ((label < 0) | (label >= cast(classes, i64))), classes,
                         device_of(given));
  return finish(uop::where(counts, label_losses(x, label), 0), reduce_all(Op::Add, cast(counts, i64)));
}

}  // namespace mind
