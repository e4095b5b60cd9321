#include "onnx/raise.h"

#include <cmath>

#include "mind/attention.h"
#include "mind/elementwise.h"
#include "mind/normalization.h"

namespace mind::onnx {
namespace {

/// An input of a node.
struct Edge {
  Call call;
  int input;

  const Value& value() const { return call.value(input); }
  Tensor tensor() const { return call[input]; }
  Id id() const { return call.node().inputs.at(input); }

  /// Looks through casts that change nothing.
  std::optional<Call> from(std::string_view type) const {
    Edge edge = *this;
    while (const std::optional<Call> cast = edge.call.source(edge.input, "Cast")) {
      if ((*cast)[0].dtype() != cast->dtype("to")) return std::nullopt;
      edge = {*cast, 0};
    }
    return edge.call.source(edge.input, type);
  }

  /// Of a constant scalar, or one that broadcasts as a scalar does against `rank` axes.
  std::optional<double> number(int rank) const {
    return value().is_on_host() && tensor().rank() <= rank ? value().number() : std::nullopt;
  }
};

/// What `mean` is the mean of, if it is over the last axis and keeps that.
std::optional<Edge> averaged(const Edge& mean) {
  const std::optional<Call> call = mean.from("ReduceMean");
  if (!call || !call->flag("keepdims", true) || (call->has(1) && call->value(1).known() == nullptr)) return {};
  const std::vector<int64_t> axes = call->integers_or_input("axes", 1);
  const int rank = (*call)[0].rank();
  return axes.size() == 1 && call->checked_axis(axes[0], rank) == rank - 1 ? std::optional(Edge{*call, 0})
                                                                           : std::nullopt;
}

/// What `deviation` is of, if it is x - mean(x).
std::optional<Edge> centred(const Edge& deviation) {
  const std::optional<Call> difference = deviation.from("Sub");
  if (!difference) return std::nullopt;
  const std::optional<Edge> x = averaged({*difference, 1});
  return x && x->id() == Edge{*difference, 0}.id() ? x : std::nullopt;
}

std::optional<Edge> squared(const Edge& square) {
  const int rank = square.tensor().rank();
  if (const auto power = square.from("Pow"); power && Edge{*power, 1}.number(rank) == 2) return Edge{*power, 0};
  const std::optional<Call> product = square.from("Mul");
  return product && Edge{*product, 0}.id() == Edge{*product, 1}.id() ? std::optional(Edge{*product, 0}) : std::nullopt;
}

/// (x - mean(x)) / sqrt(mean((x - mean(x))^2) + eps)
Tensor raise_layer_norm(const Call& quotient) {
  const std::optional<Edge> x = centred({quotient, 0});
  const std::optional<Call> root = Edge{quotient, 1}.from("Sqrt");
  const std::optional<Call> sum = x && root ? Edge{*root, 0}.from("Add") : std::nullopt;
  if (!x || !sum || x->tensor().dtype() < f16) return {};
  const std::optional<Edge> square = averaged({*sum, 0});
  const std::optional<Edge> deviation = square ? squared(*square) : std::nullopt;
  const std::optional<Edge> same = deviation ? centred(*deviation) : std::nullopt;
  const std::optional<double> eps = Edge{*sum, 1}.number(x->tensor().rank());
  if (!same || same->id() != x->id() || !eps || !(*eps >= 0)) return {};
  return layer_norm(x->tensor(), {.eps = *eps});
}

/// Scores as q @ k * scale + mask.
struct Scores {
  Tensor q, transposed_k;
  double scale = 1;
  /// Bools, floats, or undefined.
  Tensor mask = {};
};

Tensor as_addend(const Tensor& mask, DType dtype) {
  return mask.dtype() == bool_ ? where(mask, zeros({}, dtype), -INFINITY) : mask;
}

std::optional<Scores> scores_of(const Edge& edge, int depth = 0);

std::optional<Scores> scaled_scores(const Call& call, bool divides, int depth) {
  for (int side = 0; side < (divides ? 1 : 2); ++side) {
    const std::optional<double> factor = Edge{call, 1 - side}.number(call[side].rank());
    std::optional<Scores> scores = factor ? scores_of({call, side}, depth) : std::nullopt;
    if (!factor || !scores || scores->mask.defined()) continue;
    scores->scale *= divides ? 1 / *factor : *factor;
    return scores;
  }
  return std::nullopt;
}

std::optional<Scores> biased_scores(const Call& sum, int depth) {
  for (int side = 0; side < 2; ++side) {
    std::optional<Scores> scores = scores_of({sum, side}, depth);
    if (!scores) continue;
    const Tensor bias = sum[1 - side];
    scores->mask = scores->mask.defined() ? as_addend(scores->mask, bias.dtype()) + bias : bias;
    return scores;
  }
  return std::nullopt;
}

/// A fill so low that it absorbs any score may as well be added.
std::optional<Scores> filled_scores(const Call& choice, int depth) {
  constexpr double absorbing = -1e30;
  for (int side = 1; side < 3; ++side) {
    const std::optional<double> fill = Edge{choice, 3 - side}.number(choice[side].rank());
    std::optional<Scores> scores = fill && *fill < absorbing ? scores_of({choice, side}, depth) : std::nullopt;
    if (!fill || !scores) continue;
    const DType dtype = scores->q.dtype();
    const Tensor seen = side == 1 ? choice[0] : ~choice[0];
    if (std::isinf(*fill) && !scores->mask.defined()) {
      scores->mask = seen;
    } else {
      scores->mask = where(seen, scores->mask.defined() ? as_addend(scores->mask, dtype) : zeros({}, dtype), *fill);
    }
    return scores;
  }
  return std::nullopt;
}

std::optional<Scores> scores_of(const Edge& edge, int depth) {
  constexpr int longest_pattern = 6;
  if (depth++ == longest_pattern) return std::nullopt;
  if (const auto product = edge.from("MatMul")) return Scores{(*product)[0], (*product)[1]};
  if (const auto product = edge.from("Mul")) return scaled_scores(*product, false, depth);
  if (const auto quotient = edge.from("Div")) return scaled_scores(*quotient, true, depth);
  if (const auto sum = edge.from("Add")) return biased_scores(*sum, depth);
  if (const auto choice = edge.from("Where")) return filled_scores(*choice, depth);
  return std::nullopt;
}

/// Looks through where(isnan(p), 0, p), which gives a query that sees no key zeros, as `attention` does.
std::optional<Call> softmax_behind(const Edge& weights) {
  const std::optional<Call> choice = weights.from("Where");
  if (!choice) return weights.from("Softmax");
  const std::optional<Call> test = Edge{*choice, 0}.from("IsNaN");
  const Edge probabilities{*choice, 2};
  if (!test || Edge{*test, 0}.id() != probabilities.id()) return std::nullopt;
  return Edge{*choice, 1}.number(probabilities.tensor().rank()) == 0 ? probabilities.from("Softmax") : std::nullopt;
}

/// softmax(scores) @ v, for [batch, heads, length, width] or [batch, length, width].
Tensor raise_attention(const Call& product) {
  const std::optional<Call> softmax = softmax_behind({product, 0});
  if (!softmax) return {};
  const Tensor v = product[1], logits = (*softmax)[0];
  const int rank = v.rank();
  if (rank < 3 || rank > 4 || logits.rank() != rank) return {};
  if (softmax->axis(rank, softmax->opset() < 13 ? 1 : -1) != rank - 1) return {};
  const std::optional<Scores> scores = scores_of({*softmax, 0});
  if (!scores || scores->q.rank() != rank || scores->transposed_k.rank() != rank) return {};
  const Tensor q = scores->q, k = scores->transposed_k.transpose(-1, -2);
  for (int axis = 0; axis < rank - 1; ++axis) {
    // Nothing but the mask may broadcast.
    if (logits.size(axis) != q.size(axis) || k.size(axis) != v.size(axis)) return {};
    if (axis < rank - 2 && k.size(axis) != q.size(axis)) return {};
  }
  if (logits.size(-1) != k.size(-2)) return {};
  const AttentionOptions options{.mask = scores->mask, .scale = scores->scale};
  return rank == 4 ? attention(q, k, v, options)
                   : attention(q.unsqueeze(0), k.unsqueeze(0), v.unsqueeze(0), options)[0];
}

}  // namespace

Tensor raise_pattern(const Call& call) {
  if (call.node().type == "Div") return raise_layer_norm(call);
  return call.node().type == "MatMul" ? raise_attention(call) : Tensor();
}

}  // namespace mind::onnx
