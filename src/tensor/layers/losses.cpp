// Losses. Each computes in f32 or wider up to the end of its reduction, and rounds once.
#include "mind/losses.h"

#include <algorithm>

#include "mind/activations.h"
#include "mind/elementwise.h"
#include "mind/reductions.h"
#include "tensor/composite.h"
#include "tensor/faults.h"
#include "tensor/layers/weights.h"
#include "tensor/operations/reduction.h"
#include "tensor/operations/softmax.h"
#include "tensor/promotion.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

// PyTorch's.
constexpr double least_logarithm = -100, tiny_divisor = 1e-12;

/// `total_weight` is what the mean divides by.
UOp reduced(const char* operation, const UOp& losses, Reduction reduction, const UOp& total_weight) {
  const auto divided_by = [&](const UOp& count) { return reduce_all(Op::Add, losses) / cast(count, losses.dtype()); };
  switch (reduction) {
    case Reduction::mean: return divided_by(total_weight);
    case Reduction::sum: return reduce_all(Op::Add, losses);
    case Reduction::none: return losses;
    case Reduction::batchmean: return divided_by(losses.rank() > 0 ? losses.shape()[0] : index(1));
  }
  fail<Error>("{}: {} is no reduction", operation, static_cast<int>(reduction));
}

/// The checked operands of a loss over classes, which are moved to the last axis.
class Classes {
 public:
  Classes(const char* operation, const Tensor& scores, const Tensor& weight)
      : operation_(operation), given_(graph_of(scores)), dtype_(autocast_wide(given_).dtype()) {
    require_float(operation, given_);
    if (given_.rank() == 0) fail<ShapeError>("{}: the input needs an axis of classes", operation);
    scores_ = classes_last(given_);
    weight_ = optional_weight(operation, "the weight", weight, {count()}, given_);
    if (weight_) weight_ = broadcast(cast(weight_, scores_.dtype()), scores_.shape());
  }

  const UOp& scores() const { return scores_; }
  const UOp& count() const { return scores_.shape().back(); }
  UOps rows() const { return {scores_.shape().begin(), scores_.shape().end() - 1}; }
  UOp scalar(double value) const { return number(value, scores_.dtype(), device_of(given_)); }

  UOp classes_last(const UOp& x) const {
    return move_axis(cast(x, widened(dtype_)), std::min(x.rank() - 1, 1), x.rank() - 1);
  }

  /// Of each row, keeping its axis.
  UOp weighted_sum(const UOp& terms) const {
    return reduce_over(Op::Add, weight_ ? terms * weight_ : terms, {terms.rank() - 1});
  }

  /// Class numbers as i64, with a last axis of 1.
  UOp labels(const UOp& given) const {
    UOps shape = rows();
    if (given.shape() != shape || equals(count(), 0)) {
      fail<ShapeError>("{}: the input {} needs a label for each row, not {}", operation_, shape_text(given_),
                       shape_text(given));
    }
    if (!is_integer(given.dtype())) {
      fail<DTypeError>("{}: class labels must be integers, not {}", operation_, name_of(given.dtype()));
    }
    shape.push_back(index(1));
    return reshape(as_indices(given), shape);
  }

  UOp weighted(const UOp& losses, const UOp& labels) const { return weight_ ? losses * weight_of(labels) : losses; }

  Tensor finish(const UOp& losses, Reduction reduction, const UOp& total_weight) const {
    return result(operation_, cast(reduced(operation_, reshape(losses, rows()), reduction, total_weight), dtype_));
  }

  /// Leaves out the rows that are ignored, and reports any other label that is out of range.
  Tensor finish_labelled(const UOp& losses, const UOp& labels, int64_t ignore_index, Reduction reduction) const {
    const UOp counts = ~equal(labels, ignore_index);
    const UOp shares = weight_ ? uop::where(counts, weight_of(labels), 0) : cast(counts, i64);
    // This comes first, as it throws if the devices differ.
    Tensor loss = finish(uop::where(counts, losses, 0), reduction, reduce_all(Op::Add, shares));
    report_unless_in_range(operation_, counts & ((labels < 0) | (labels >= cast(count(), i64))), count(),
                           device_of(given_));
    return loss;
  }

 private:
  UOp weight_of(const UOp& labels) const { return make(Op::Gather, {weight_, labels}, Along{labels.rank() - 1}); }

  const char* operation_;
  UOp given_;
  DType dtype_;
  UOp scores_, weight_;
};

/// The checked operands of a loss between tensors of one shape, of which the first holds floats.
class Comparison {
 public:
  Comparison(const char* operation, std::initializer_list<Tensor> operands)
      : operation_(operation), first_(graph_of(*operands.begin())), dtype_(first_.dtype()) {
    require_float(operation, first_);
    for (const Tensor& operand : operands) {
      dtype_ = promote(operation, dtype_, autocast_wide(shaped(operand, first_.shape())).dtype());
    }
  }

  UOp shaped(const Tensor& operand, const UOps& shape) const {
    UOp x = beside(operand);
    if (x.shape() != shape) {
      fail<ShapeError>("{}: {} must be {} to go with {}; losses don't broadcast, so use reshape() or expand()",
                       operation_, shape_text(x), shape_string(shape), shape_text(first_));
    }
    return x;
  }

  /// The shape without its last axis, for losses between vectors.
  UOps rows() const {
    if (first_.rank() == 0) fail<ShapeError>("{}: needs vectors, not scalars", operation_);
    return {first_.shape().begin(), first_.shape().end() - 1};
  }

  Tensor wide(const Tensor& operand) const { return operand.cast(widened(dtype_)); }

  Tensor weight(const char* name, const Tensor& given) const {
    const UOp x = beside(given);
    if (broadcast_shape(operation_, x.shape(), first_.shape()) != first_.shape()) {
      fail<ShapeError>("{}: {} {} is larger than the input {}", operation_, name, shape_text(x), shape_text(first_));
    }
    return wide(given);
  }

  Tensor finish(const Tensor& losses, Reduction reduction, const Tensor& scale = {}) const {
    const UOp terms = graph_of(scale.defined() ? losses * weight("the weight", scale) : losses);
    return result(operation_, cast(reduced(operation_, terms, reduction, elements_of(terms)), dtype_));
  }

 private:
  UOp beside(const Tensor& operand) const {
    UOp x = graph_of(operand);
    define(operation_, tuple({first_, x}));  // checks the devices
    return x;
  }

  const char* operation_;
  UOp first_;
  DType dtype_;
};

Tensor huber(const Tensor& difference, double delta) {
  const Tensor is_far = abs(difference) >= delta;
  // The inner choice keeps an infinity on the side that isn't taken out of the gradient.
  return where(is_far, delta * (abs(difference) - delta / 2), 0.5 * square(where(is_far, 0, difference)));
}

/// The automatic gradient would be NaN at probabilities of 0 and 1.
UOp binary_cross_entropy_adjoint(const UOp& loss, const UOp& gradient, size_t input) {
  const UOp &x = loss[1], &target = loss[2];
  if (input == 0) return gradient * (x - target) / maximum((1 - x) * x, tiny_divisor);
  return -gradient * unary(Op::Log, x / (1 - x));
}

}  // namespace

constexpr CompositeKind detail::binary_cross_entropy_kind{"binary_cross_entropy", binary_cross_entropy_adjoint};

Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options) {
  const double smoothing = options.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1)) {
    fail<Error>("cross_entropy: label_smoothing must be from 0 to 1, not {}", smoothing);
  }
  const Classes classes("cross_entropy", logits, options.weight);
  const UOp &x = classes.scores(), targets = graph_of(labels);
  const auto smoothed = [&](const UOp& sharp, const UOp& even) {
    if (smoothing == 0) return sharp;
    return sharp * classes.scalar(1 - smoothing) +
           even * (classes.scalar(smoothing) / cast(classes.count(), x.dtype()));
  };
  const UOp surprises = -log_softmax_rows(x);
  if (is_float(targets.dtype()) && labels.shape() == logits.shape()) {
    if (options.ignore_index >= 0) throw Error("cross_entropy: ignore_index is for class numbers, not probabilities");
    const UOp losses =
        classes.weighted_sum(surprises * smoothed(classes.classes_last(targets), constant(x.dtype(), 1)));
    return classes.finish(losses, options.reduction, elements_of(losses));
  }
  const UOp label = classes.labels(targets);
  const UOp losses = smoothed(classes.weighted(label_losses(x, label), label), classes.weighted_sum(surprises));
  return classes.finish_labelled(losses, label, options.ignore_index, options.reduction);
}

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& labels, const NLLLossOptions& options) {
  const Classes classes("nll_loss", log_probabilities, options.weight);
  const UOp label = classes.labels(graph_of(labels));
  const UOp losses = -make(Op::Gather, {classes.scores(), label}, Along{label.rank() - 1});
  return classes.finish_labelled(classes.weighted(losses, label), label, options.ignore_index, options.reduction);
}

Tensor mse_loss(const Tensor& x, const Tensor& target, const LossOptions& options) {
  const Comparison loss("mse_loss", {x, target});
  return loss.finish(square(loss.wide(x) - loss.wide(target)), options.reduction);
}

Tensor l1_loss(const Tensor& x, const Tensor& target, const LossOptions& options) {
  const Comparison loss("l1_loss", {x, target});
  return loss.finish(abs(loss.wide(x) - loss.wide(target)), options.reduction);
}

Tensor smooth_l1_loss(const Tensor& x, const Tensor& target, const SmoothL1LossOptions& options) {
  const double beta = options.beta;
  if (!(beta >= 0)) fail<Error>("smooth_l1_loss: beta must not be negative, and is {}", beta);
  const Comparison loss("smooth_l1_loss", {x, target});
  const Tensor difference = loss.wide(x) - loss.wide(target);
  return loss.finish(beta == 0 ? abs(difference) : huber(difference, beta) / beta, options.reduction);
}

Tensor huber_loss(const Tensor& x, const Tensor& target, const HuberLossOptions& options) {
  if (!(options.delta > 0)) fail<Error>("huber_loss: delta must be positive, not {}", options.delta);
  const Comparison loss("huber_loss", {x, target});
  return loss.finish(huber(loss.wide(x) - loss.wide(target), options.delta), options.reduction);
}

Tensor binary_cross_entropy(const Tensor& x, const Tensor& target, const BCEOptions& options) {
  const Comparison loss("binary_cross_entropy", {x, target});
  const UOp p = graph_of(loss.wide(x)), y = graph_of(loss.wide(target));
  const UOp losses =
      (y - 1) * maximum(unary(Op::Log1p, -p), least_logarithm) - y * maximum(unary(Op::Log, p), least_logarithm);
  return loss.finish(result("binary_cross_entropy", binary_cross_entropy_kind(losses, {p, y})), options.reduction,
                     options.weight);
}

Tensor binary_cross_entropy_with_logits(const Tensor& x, const Tensor& target, const BCEWithLogitsOptions& options) {
  const Comparison loss("binary_cross_entropy_with_logits", {x, target});
  const Tensor logits = loss.wide(x), y = loss.wide(target);
  Tensor logarithm = log_sigmoid(logits);
  if (options.pos_weight.defined()) logarithm *= (loss.weight("pos_weight", options.pos_weight) - 1) * y + 1;
  return loss.finish((1 - y) * logits - logarithm, options.reduction, options.weight);
}

Tensor kl_div(const Tensor& x, const Tensor& target, const KLDivOptions& options) {
  const Comparison loss("kl_div", {x, target});
  const Tensor y = loss.wide(target);
  return loss.finish(options.log_target ? exp(y) * (y - loss.wide(x)) : xlogy(y, y) - y * loss.wide(x),
                     options.reduction);
}

Tensor margin_ranking_loss(const Tensor& a, const Tensor& b, const Tensor& target, const MarginLossOptions& options) {
  const Comparison loss("margin_ranking_loss", {a, b, target});
  return loss.finish(clamp_min(options.margin - loss.wide(target) * (loss.wide(a) - loss.wide(b)), 0),
                     options.reduction);
}

Tensor cosine_embedding_loss(const Tensor& a, const Tensor& b, const Tensor& target, const MarginLossOptions& options) {
  const Comparison loss("cosine_embedding_loss", {a, b});
  loss.shaped(target, loss.rows());
  const Tensor left = loss.wide(a), right = loss.wide(b), sign = loss.wide(target);
  const auto squared_length = [](const Tensor& x) { return sum(square(x), -1) + tiny_divisor; };
  const Tensor cosine = sum(left * right, -1) / sqrt(squared_length(left) * squared_length(right));
  return loss.finish(where(sign == 1, 1 - cosine, where(sign == -1, clamp_min(cosine - options.margin, 0), 0)),
                     options.reduction);
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginLossOptions& options) {
  if (!(options.margin > 0)) fail<Error>("triplet_margin_loss: the margin must be positive, not {}", options.margin);
  const Comparison loss("triplet_margin_loss", {anchor, positive, negative});
  loss.rows();
  const auto distance = [&](const Tensor& from, const Tensor& to) {
    return norm(loss.wide(from) - loss.wide(to) + options.eps, options.p, -1);
  };
  Tensor to_negative = distance(anchor, negative);
  if (options.swap) to_negative = minimum(to_negative, distance(positive, negative));
  return loss.finish(clamp_min(options.margin + distance(anchor, positive) - to_negative, 0), options.reduction);
}

}  // namespace mind
