// Random numbers.
#pragma once

#include <cstdint>
#include <optional>

#include "mind/operand.h"
#include "mind/tensor.h"

namespace mind {

// Each call takes the next draw of the runtime's stream, and gives the same bits on every device.
/// Uniform in [0, 1).
Tensor rand(const Shape& shape, DType dtype = f32);
Tensor randn(const Shape& shape, DType dtype = f32);
// With the shape and the device of `x`, and its dtype unless another is given.
[[nodiscard]] Tensor rand_like(const Tensor& x, std::optional<DType> dtype = {});
[[nodiscard]] Tensor randn_like(const Tensor& x, std::optional<DType> dtype = {});
// Uniform in [low, high), where `low` is 0 unless it is given.
[[nodiscard]] Tensor randint(int64_t high, const Shape& shape, DType dtype = i64);
[[nodiscard]] Tensor randint(int64_t low, int64_t high, const Shape& shape, DType dtype = i64);
/// The numbers below `count`, shuffled.
[[nodiscard]] Tensor randperm(const Dim& count, DType dtype = i64);

// No gradient flows through these.
/// 1 with each of these probabilities, and else 0, in their dtype.
[[nodiscard]] Tensor bernoulli(const Tensor& probabilities);
[[nodiscard]] Tensor normal(double mean, double stddev, const Shape& shape, DType dtype = f32);
/// A draw for each element of what the two broadcast to.
[[nodiscard]] Tensor normal(const Operand& mean, const Operand& stddev);

struct MultinomialOptions {
  bool replacement = false;
};
/// Replaces the last axis by `count` of its positions, drawn in proportion to their weights. A row that cannot be drawn
/// from is reported as an index out of range is.
[[nodiscard]] Tensor multinomial(const Tensor& weights, const Dim& count, const MultinomialOptions& options = {});

/// They apply in this order.
struct SampleOptions {
  /// Divides the logits. 0 takes the greatest, and no draw.
  double temperature = 1;
  /// Keeps only so many of the likeliest. 0 keeps all.
  int64_t top_k = 0;
  /// Keeps only the fewest whose probabilities add up to this.
  double top_p = 1;
};
/// Draws a position along the last axis, which it drops, from the softmax of the logits.
[[nodiscard]] Tensor sample(const Tensor& logits, const SampleOptions& options = {});

/// Restarts the current runtime's stream.
void manual_seed(uint64_t seed);

/// A place in a runtime's stream. It is the same on every device, and in every release.
struct RandomState {
  uint64_t seed = 0, draws = 0;
  bool operator==(const RandomState&) const = default;
};

RandomState get_rng_state();
void set_rng_state(RandomState state);

}  // namespace mind
