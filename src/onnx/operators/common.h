// What operators of several families share.
#pragma once

#include "onnx/operator.h"

namespace mind::onnx {

inline bool is_real(const Tensor& x) { return x.dtype() >= f8e4m3; }
/// Small floats as f32, and integers as the widest float of their device.
Tensor as_wide_float(const Tensor& x);
/// Floats of 8 bits saturate, unless the node says otherwise.
Tensor converted(const Call& call, const Tensor& x, DType dtype);

Dim elements_between(const Shape& shape, int first, int end);
/// From `first` up to, but without, `end`.
std::vector<int64_t> axes_between(int first, int end);
/// A scalar or a vector, shaped to broadcast along one of `rank` axes.
Tensor along(const Tensor& vector, int axis, int rank);
Tensor pad_axis(const Tensor& x, int axis, int64_t before, int64_t after, Scalar fill = 0);

/// An attribute that must be one of these. The first is its default.
std::string one_of(const Call& call, std::string_view name, std::initializer_list<std::string_view> choices);
/// A size or a step, which must be at least `least`, and so small that the product of two cannot overflow.
int64_t checked_size(const Call& call, std::string_view name, int64_t size, int64_t least = 1);
/// An attribute that is such a size.
int64_t size_attribute(const Call& call, std::string_view name, std::optional<int64_t> otherwise = {});
/// An extent for each element of which the graph grows. Throws LimitError if it is beyond reason.
int64_t unrolled_steps(const Dim& extent);
/// Likewise, and counts each step as so many nodes towards the longest trace.
int64_t counted_steps(const Call& call, const Dim& extent, int nodes_each);
/// For Frame::run: the first of a number of steps stands for them all.
inline double foreseen_at(int64_t step, int64_t count) { return step == 0 ? static_cast<double>(count) : 0; }
/// An input that must have from `least` to `most` axes.
Tensor input_of_rank(const Call& call, int input, int least, int most);
inline Tensor input_of_rank(const Call& call, int input, int rank) { return input_of_rank(call, input, rank, rank); }
/// [batch, channels, ...], with at least so many axes after those.
Tensor channels_first(const Call& call, int least_spatial);

}  // namespace mind::onnx
