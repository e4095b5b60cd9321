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
/// Unbiased.
[[nodiscard]] Tensor var(const Tensor& x);
[[nodiscard]] Tensor var(const Tensor& x, const Axes& axes, bool keepdim = false);
[[nodiscard]] Tensor logsumexp(const Tensor& x);
[[nodiscard]] Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdim = false);
/// The first of equal values; NaN wins.
[[nodiscard]] Tensor argmax(const Tensor& x);
[[nodiscard]] Tensor argmax(const Tensor& x, int axis);
[[nodiscard]] Tensor argmin(const Tensor& x);
[[nodiscard]] Tensor argmin(const Tensor& x, int axis);
[[nodiscard]] Tensor cumsum(const Tensor& x, int axis);

}  // namespace mind
