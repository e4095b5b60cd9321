// Weights in 8 or 4 bits, which products unpack as they read them.
#pragma once

#include <cstdint>

#include "mind/tensor.h"

namespace mind {

struct QuantizeOptions {
  /// 8 or 4.
  int bits = 8;
  /// How many neighbouring inputs of one output share a scale: a multiple of 8.
  int64_t group_size = 32;
};

/// A weight [outputs, inputs] as signed integers times scales. The layout is fixed, so its tensors may be saved.
struct Quantized {
  /// i32 [words, outputs]. Each word holds 32 / bits neighbouring inputs, the first in its low bits. Zeros fill the
  /// last group.
  Tensor values;
  /// Floats [groups, outputs].
  Tensor scales;
  int bits = 8;
  int64_t inputs = 0;
};

/// Rounds each weight to the nearest multiple of its group's scale. It is lazy: `realize({q.values, q.scales})`.
[[nodiscard]] Quantized quantize(const Tensor& weight, const QuantizeOptions& options = {});
/// f32 [outputs, inputs].
[[nodiscard]] Tensor dequantize(const Quantized& weight);

/// As with `dequantize(weight)`, summed in f32 and rounded to the type of `x`. Gradients reach all but the values.
[[nodiscard]] Tensor linear(const Tensor& x, const Quantized& weight, const Tensor& bias = {});

}  // namespace mind
