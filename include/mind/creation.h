// More ways to make a tensor than tensor.h has.
#pragma once

#include <concepts>
#include <optional>
#include <type_traits>

#include "mind/tensor.h"

namespace mind {

// With the shape and the device of `x`, and its dtype unless another is given.
[[nodiscard]] Tensor zeros_like(const Tensor& x, std::optional<DType> dtype = {});
[[nodiscard]] Tensor ones_like(const Tensor& x, std::optional<DType> dtype = {});
[[nodiscard]] Tensor full_like(const Tensor& x, Scalar value, std::optional<DType> dtype = {});

namespace detail {
Tensor real_range(double start, double stop, double step, DType dtype);
}

/// From `start` up to, but without, `stop`. The step may be negative, and is not symbolic.
[[nodiscard]] Tensor arange(const Dim& start, const Dim& stop, const Dim& step = 1, DType dtype = i64);
/// Likewise, where one of the numbers is real.
template <detail::Number Start, detail::Number Stop, detail::Number Step = int>
  requires std::floating_point<std::common_type_t<Start, Stop, Step>>
[[nodiscard]] Tensor arange(Start start, Stop stop, Step step = 1, DType dtype = f32) {
  return detail::real_range(static_cast<double>(start), static_cast<double>(stop), static_cast<double>(step), dtype);
}

/// So many evenly spaced numbers, with both ends.
[[nodiscard]] Tensor linspace(double start, double stop, const Dim& steps, DType dtype = f32);

[[nodiscard]] Tensor eye(const Dim& size, DType dtype = f32);
[[nodiscard]] Tensor eye(const Dim& rows, const Dim& columns, DType dtype = f32);

/// Appends an axis that is 1 at the label, and 0 elsewhere. A label outside [0, classes) is an index out of range.
[[nodiscard]] Tensor one_hot(const Tensor& labels, const Dim& classes, DType dtype = i64);

}  // namespace mind
