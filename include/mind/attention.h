// Attention, and rotary position embeddings.
#pragma once

#include <optional>

#include "mind/operand.h"
#include "mind/tensor.h"

namespace mind {

struct AttentionOptions {
  /// The last query sees the last key, as decoding needs, and each earlier query one key fewer.
  bool causal = false;
  /// Broadcasts to [batch, heads, queries, keys]. A bool is true where a query may see a key; a float adds to the
  /// score.
  Tensor mask = {};
  /// Of the scores; by default 1 / sqrt(width).
  std::optional<double> scale = {};
  /// The probability of dropping each weight.
  double dropout = 0;
  /// Integers, a scalar or one for each row of the batch: how many of the keys are in use, as in a cache. The others
  /// have no effect, whatever they hold, and `causal` counts back from the last one in use.
  Tensor lengths = {};
};

/// softmax(q k^T scale + mask) v, with each as [batch, heads, length, width]. `k` and `v` may have fewer heads, each of
/// which serves a run of those of `q`. A query that sees no key gives zeros.
[[nodiscard]] Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options = {});

struct RotaryOptions {
  /// Pair i turns by base^(-2i / width) for each position.
  double base = 10000;
  /// Whether pairs are neighbours, as in GPT-J, rather than half the width apart, as in Llama and GPT-NeoX.
  bool interleaved = false;
  /// In place of `base`: the angle of each pair for each position. With fewer than width / 2, the last features stay.
  Tensor frequencies = {};
};

/// Rotates the features of [batch, heads, length, width] in pairs. `positions` is [length] or [batch, length], or else
/// a number, an extent or a scalar tensor from which they count up.
[[nodiscard]] Tensor rotary(const Tensor& x, const Operand& positions = 0, const RotaryOptions& options = {});

}  // namespace mind
