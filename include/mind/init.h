// torch.nn.init. Each function gives a floating tensor new values, outside `jit`, and returns it. Its old values are
// never computed. A weight is [out, in, kernel...].
#pragma once

#include "mind/tensor.h"

namespace mind::nn::init {

Tensor constant(const Tensor& tensor, double value);
Tensor uniform(const Tensor& tensor, double low = 0, double high = 1);
Tensor normal(const Tensor& tensor, double mean = 0, double deviation = 1);

struct TruncNormalOptions {
  double mean = 0, std = 1;
  /// The bounds themselves, not multiples of `std`.
  double a = -2, b = 2;
};
Tensor trunc_normal(const Tensor& tensor, const TruncNormalOptions& options = {});

Tensor xavier_uniform(const Tensor& weight, double gain = 1);
Tensor xavier_normal(const Tensor& weight, double gain = 1);

enum class FanMode { fan_in, fan_out };
struct KaimingOptions {
  /// The negative slope of the rectifier that follows: 0 for relu, and 1 for none.
  double a = 0;
  FanMode mode = FanMode::fan_in;
};
Tensor kaiming_uniform(const Tensor& weight, const KaimingOptions& options = {});
Tensor kaiming_normal(const Tensor& weight, const KaimingOptions& options = {});

}  // namespace mind::nn::init
