// Activation functions. At a kink, the gradient is PyTorch's. `sigmoid` and `tanh` are in elementwise.h.
#pragma once

#include "mind/tensor.h"

namespace mind {

// These keep integers as they are.
[[nodiscard]] Tensor relu(const Tensor& x);
[[nodiscard]] Tensor relu6(const Tensor& x);
[[nodiscard]] Tensor hardtanh(const Tensor& x, Scalar min = -1, Scalar max = 1);

[[nodiscard]] Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
/// As leaky_relu. `weight` holds one slope, or one for each position along axis 1.
[[nodiscard]] Tensor prelu(const Tensor& x, const Tensor& weight);
// alpha * (exp(x) - 1) below zero. By default, alpha is 1.
[[nodiscard]] Tensor elu(const Tensor& x);
[[nodiscard]] Tensor elu(const Tensor& x, double alpha);
/// alpha * (exp(x / alpha) - 1) below zero.
[[nodiscard]] Tensor celu(const Tensor& x, double alpha = 1);
[[nodiscard]] Tensor selu(const Tensor& x);
[[nodiscard]] Tensor gelu(const Tensor& x);
[[nodiscard]] Tensor gelu_tanh(const Tensor& x);
[[nodiscard]] Tensor silu(const Tensor& x);
[[nodiscard]] Tensor mish(const Tensor& x);
[[nodiscard]] Tensor softsign(const Tensor& x);
[[nodiscard]] Tensor hardsigmoid(const Tensor& x);
[[nodiscard]] Tensor hardswish(const Tensor& x);
[[nodiscard]] Tensor log_sigmoid(const Tensor& x);

struct SoftplusOptions {
  double beta = 1;
  /// Where beta * x exceeds this, the result is x.
  double threshold = 20;
};
/// log(1 + exp(beta * x)) / beta.
[[nodiscard]] Tensor softplus(const Tensor& x, const SoftplusOptions& options = {});

/// The first half of `axis`, times the sigmoid of the second.
[[nodiscard]] Tensor glu(const Tensor& x, int axis = -1);

}  // namespace mind
