// Losses, with PyTorch's formulas and defaults. Weights are optional.
#pragma once

#include <cstdint>

#include "mind/tensor.h"

namespace mind {

/// What becomes of the separate losses. `batchmean` divides their sum by the extent of their first axis.
enum class Reduction { mean, sum, none, batchmean };

struct CrossEntropyOptions {
  /// [classes]
  Tensor weight = {};
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;
};
/// Of logits [batch, classes, ...] or [classes]. Labels are class numbers, or else probabilities shaped as the logits.
[[nodiscard]] Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options = {});

struct NLLLossOptions {
  /// [classes]
  Tensor weight = {};
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
};
/// Shaped as for cross_entropy, with class numbers.
[[nodiscard]] Tensor nll_loss(const Tensor& log_probabilities, const Tensor& labels,
                              const NLLLossOptions& options = {});

// From here on, `x` and the target have one shape, to which weights broadcast.
struct LossOptions {
  Reduction reduction = Reduction::mean;
};
[[nodiscard]] Tensor mse_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {});
[[nodiscard]] Tensor l1_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {});

struct SmoothL1LossOptions {
  Reduction reduction = Reduction::mean;
  double beta = 1;
};
[[nodiscard]] Tensor smooth_l1_loss(const Tensor& x, const Tensor& target, const SmoothL1LossOptions& options = {});

struct HuberLossOptions {
  Reduction reduction = Reduction::mean;
  double delta = 1;
};
[[nodiscard]] Tensor huber_loss(const Tensor& x, const Tensor& target, const HuberLossOptions& options = {});

struct BCEOptions {
  Tensor weight = {};
  Reduction reduction = Reduction::mean;
};
/// `x` holds probabilities, whose logarithms are kept from falling below -100.
[[nodiscard]] Tensor binary_cross_entropy(const Tensor& x, const Tensor& target, const BCEOptions& options = {});

struct BCEWithLogitsOptions {
  Tensor weight = {};
  Reduction reduction = Reduction::mean;
  /// Scales the loss of positive targets.
  Tensor pos_weight = {};
};
[[nodiscard]] Tensor binary_cross_entropy_with_logits(const Tensor& x, const Tensor& target,
                                                      const BCEWithLogitsOptions& options = {});

struct KLDivOptions {
  Reduction reduction = Reduction::mean;
  bool log_target = false;
};
/// `x` holds log-probabilities. `batchmean` gives the divergence proper.
[[nodiscard]] Tensor kl_div(const Tensor& x, const Tensor& target, const KLDivOptions& options = {});

struct MarginLossOptions {
  double margin = 0;
  Reduction reduction = Reduction::mean;
};
/// The target is 1 where `a` should be the greater, and -1 where `b` should. All three have one shape.
[[nodiscard]] Tensor margin_ranking_loss(const Tensor& a, const Tensor& b, const Tensor& target,
                                         const MarginLossOptions& options = {});
/// Of vectors [..., width]. The target [...] is 1 where they should be alike, and -1 where they should not.
[[nodiscard]] Tensor cosine_embedding_loss(const Tensor& a, const Tensor& b, const Tensor& target,
                                           const MarginLossOptions& options = {});

struct TripletMarginLossOptions {
  double margin = 1, p = 2, eps = 1e-6;
  /// Takes the negative's distance from the positive, where that is less than from the anchor.
  bool swap = false;
  Reduction reduction = Reduction::mean;
};
/// Of vectors [..., width].
[[nodiscard]] Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                                         const TripletMarginLossOptions& options = {});

}  // namespace mind
