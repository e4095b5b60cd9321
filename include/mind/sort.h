// Sorting and selecting. NaN is the greatest value, -0 equals +0, and equal values keep their order.
#pragma once

#include <cstdint>

#include "mind/tensor.h"

namespace mind {

/// `values` is the gather of the input by `indices`, which are i64. Realize both at once to sort only once.
struct Sorted {
  Tensor values, indices;
};

struct SortOptions {
  bool descending = false;
};
[[nodiscard]] Sorted sort(const Tensor& x, int axis = -1, const SortOptions& options = {});
[[nodiscard]] Tensor argsort(const Tensor& x, int axis = -1, const SortOptions& options = {});

struct TopkOptions {
  bool largest = true;
};
/// The first `k` of a descending sort, or of an ascending one, for much less work.
[[nodiscard]] Sorted topk(const Tensor& x, const Dim& k, int axis = -1, const TopkOptions& options = {});
/// The `k`th least, counting from 1.
[[nodiscard]] Sorted kthvalue(const Tensor& x, const Dim& k, int axis = -1, bool keepdim = false);
// The lower of the two middle values, or NaN if there is any.
[[nodiscard]] Tensor median(const Tensor& x);
[[nodiscard]] Sorted median(const Tensor& x, int axis, bool keepdim = false);

struct SearchOptions {
  /// After equal elements, not before them.
  bool right = false;
};
/// Where each value would go in the last axis of `sorted`, which is a vector or has the leading axes of `values`.
[[nodiscard]] Tensor searchsorted(const Tensor& sorted, const Tensor& values, const SearchOptions& options = {});

}  // namespace mind
