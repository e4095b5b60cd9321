// Reductions and scans.
#pragma once

#include "mind/tensor.h"

namespace mind {

// Over all axes, or over those given. An empty list reduces nothing.
[[nodiscard]] Tensor sum(const Tensor& x);
[[nodiscard]] Tensor sum(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor prod(const Tensor& x);
[[nodiscard]] Tensor prod(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor mean(const Tensor& x);
[[nodiscard]] Tensor mean(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor max(const Tensor& x);
[[nodiscard]] Tensor max(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor min(const Tensor& x);
[[nodiscard]] Tensor min(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor logsumexp(const Tensor& x);
[[nodiscard]] Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdim = false);
// Whatever is not zero counts as true.
[[nodiscard]] Tensor all(const Tensor& x);
[[nodiscard]] Tensor all(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor any(const Tensor& x);
[[nodiscard]] Tensor any(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor count_nonzero(const Tensor& x);
[[nodiscard]] Tensor count_nonzero(const Tensor& x, const Axes& axes, bool keepdim = false);
// These leave NaN out.
[[nodiscard]] Tensor nansum(const Tensor& x);
[[nodiscard]] Tensor nansum(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor nanmean(const Tensor& x);
[[nodiscard]] Tensor nanmean(const Tensor& x, const Axes& axes, bool keepdim = false);

struct VarianceOptions {
  /// The sum of squares is divided by the number of elements less this.
  double correction = 1;
  bool keepdim = false;
};
// Unbiased, unless the options say otherwise. `stddev` is PyTorch's `std`, a name that C++ has taken.
[[nodiscard]] Tensor var(const Tensor& x);
[[nodiscard]] Tensor var(const Tensor& x, const VarianceOptions& options);
[[nodiscard]] Tensor var(const Tensor& x, const Axes& axes, const VarianceOptions& options);
[[nodiscard]] Tensor stddev(const Tensor& x);
[[nodiscard]] Tensor stddev(const Tensor& x, const VarianceOptions& options);
[[nodiscard]] Tensor stddev(const Tensor& x, const Axes& axes, const VarianceOptions& options);
// As the other reductions. The templates yield to the options, or GCC 12 would take `{.correction = 0}` for axis 0; the
// lists keep `{0, 1}` from being taken for options.
template <class = void>
[[nodiscard]] Tensor var(const Tensor& x, const Axes& axes, bool keepdim = false) {
  return var(x, axes, VarianceOptions{.keepdim = keepdim});
}
template <class = void>
[[nodiscard]] Tensor stddev(const Tensor& x, const Axes& axes, bool keepdim = false) {
  return stddev(x, axes, VarianceOptions{.keepdim = keepdim});
}
[[nodiscard]] inline Tensor var(const Tensor& x, std::initializer_list<int> axes) { return var(x, axes, false); }
[[nodiscard]] inline Tensor stddev(const Tensor& x, std::initializer_list<int> axes) { return stddev(x, axes, false); }

/// The vector norm, sum(|x|^order)^(1 / order). An infinite order gives an extreme of |x|, and 0 counts the nonzeros.
[[nodiscard]] Tensor norm(const Tensor& x, double order = 2);
[[nodiscard]] Tensor norm(const Tensor& x, double order, const Axes& axes, bool keepdim = false);
/// The sum of a matrix's diagonal.
[[nodiscard]] Tensor trace(const Tensor& matrix);

// The first of equal values; NaN wins.
[[nodiscard]] Tensor argmax(const Tensor& x);
[[nodiscard]] Tensor argmax(const Tensor& x, int axis);
[[nodiscard]] Tensor argmax(const Tensor& x, int axis, bool keepdim);
[[nodiscard]] Tensor argmin(const Tensor& x);
[[nodiscard]] Tensor argmin(const Tensor& x, int axis);
[[nodiscard]] Tensor argmin(const Tensor& x, int axis, bool keepdim);

// Each element, reduced with those before it along the axis.
[[nodiscard]] Tensor cumsum(const Tensor& x, int axis);
[[nodiscard]] Tensor cumprod(const Tensor& x, int axis);
[[nodiscard]] Tensor logcumsumexp(const Tensor& x, int axis);

struct Extremes {
  Tensor values, indices;
};
// The last of equal values; NaN wins.
[[nodiscard]] Extremes cummax(const Tensor& x, int axis);
[[nodiscard]] Extremes cummin(const Tensor& x, int axis);

/// Each element less the one before it, `n` times over. For bools, whether they differ.
[[nodiscard]] Tensor diff(const Tensor& x, int n = 1, int axis = -1);

}  // namespace mind
