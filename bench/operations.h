// Single operations, and what their results should be.
#pragma once

#include <span>

#include "arithmetic.h"
#include "workload.h"

namespace mind::bench {

using Arrays = std::vector<std::span<const float>>;

struct Operation {
  /// Each is filled from the standard normal distribution.
  std::vector<Shape> operands;
  std::function<Tensor(const Tensors&)> compute;
  /// If there are any, the last operand is the gradient of what is computed, and the results are those of these
  /// operands.
  std::vector<size_t> differentiated = {};
  /// What is computed follows those gradients, as one more result.
  bool forward_too = false;
  /// One element of the first result, by its row-major position.
  std::function<double(const Arrays&, int64_t)> reference;
  /// The size of a typical element, by which the error of one that cancels to nearly zero is judged.
  double scale = 1;
  /// 0 where memory is the limit.
  double flops = 0;
  /// Multiplies the tolerance of a lower precision, where intermediates are rounded to it too.
  double roundings = 1;
  /// The first axis of all operands and results is a batch, which a check goes through row by row to save memory.
  bool separable = false;

  Tensors results(const Tensors& x) const;
};

enum class Transposed { neither, left, right, both };

/// On square images that are padded by half the kernel.
struct Convolution {
  int64_t batch, channels, side, filters, kernel, stride, groups;
};

/// Of a sequence to itself.
struct SelfAttention {
  int64_t batch, heads, length, width, key_heads;
  bool causal;
};

Operation addition(int64_t count);
Operation gelu_chain(int64_t rows, int64_t columns);
Operation transposition(int64_t rows, int64_t columns);
Operation total_sum(int64_t rows, int64_t columns);
Operation sum_along(int axis, int64_t rows, int64_t columns);
Operation row_softmax(int64_t rows, int64_t columns);
Operation row_norm(int64_t rows, int64_t columns);
Operation product(int64_t m, int64_t k, int64_t n, Transposed transposed);
Operation convolution_with_relu(const Convolution& sizes);
Operation convolution_input_gradient(const Convolution& sizes);
Operation convolution_weight_gradient(const Convolution& sizes);
Operation attention_forward(const SelfAttention& sizes);
Operation attention_with_backward(const SelfAttention& sizes);

/// Under `jit`, with every operand as an argument.
Workload replay(const Operation& operation, const Arithmetic& arithmetic);

}  // namespace mind::bench
