// Single operations, and what their results should be.
#pragma once

#include "workload.h"

namespace mind::bench {

using Arrays = std::vector<std::vector<float>>;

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
};

enum class Transposed { neither, left, right };

/// On square images that are padded by half the kernel.
struct Convolution {
  int64_t batch, channels, side, filters, kernel, stride, groups;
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
Operation causal_attention(int64_t batch, int64_t heads, int64_t length, int64_t width);
Operation causal_attention_with_backward(int64_t batch, int64_t heads, int64_t length, int64_t width);

/// Under `jit`, with every operand as an argument.
Workload replay(const Operation& operation);

}  // namespace mind::bench
