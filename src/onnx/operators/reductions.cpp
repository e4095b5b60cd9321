// Reductions, and what is made of them along one axis.
#include "mind/reductions.h"

#include <array>
#include <cmath>

#include "mind/elementwise.h"
#include "mind/normalization.h"
#include "mind/sort.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

/// The result keeps the input's type.
template <Tensor (*function)(const Tensor&, const Axes&, bool)>
Tensor reduced(const Call& call) {
  const Tensor x = call[0];
  std::vector<int64_t> axes = call.integers_or_input("axes", 1);
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = axes_between(0, x.rank());
  return function(x, axes, call.flag("keepdims", true)).cast(x.dtype());
}

template <Tensor (*function)(const Tensor&, const Axes&, bool)>
Tensor in_floats(const Tensor& x, const Axes& axes, bool keepdim) {
  return function(is_real(x) ? x : as_wide_float(x), axes, keepdim);
}

Tensor sum_of_magnitudes(const Tensor& x, const Axes& axes, bool keepdim) { return sum(abs(x), axes, keepdim); }
Tensor euclidean_norm(const Tensor& x, const Axes& axes, bool keepdim) { return norm(x, 2, axes, keepdim); }
Tensor log_of_sum(const Tensor& x, const Axes& axes, bool keepdim) { return log(sum(as_wide_float(x), axes, keepdim)); }
Tensor sum_of_squares(const Tensor& x, const Axes& axes, bool keepdim) {
  return sum(square(is_real(x) ? as_wide_float(x) : x), axes, keepdim);
}

/// Of nothing, it is the other end of the type's range.
template <bool greatest>
Tensor extreme(const Tensor& x, const Axes& axes, bool keepdim) {
  if (x.dtype() == bool_) return greatest ? any(x, axes, keepdim) : all(x, axes, keepdim);
  if (elements_between(x.shape(), 0, x.rank()) == 0) {
    return full(sum(x, axes, keepdim).shape(), greatest ? -INFINITY : INFINITY);
  }
  return greatest ? max(x, axes, keepdim) : min(x, axes, keepdim);
}

template <Tensor (*function)(const Tensor&, int, bool)>
Tensor position_of_extreme(const Call& call) {
  const Tensor x = call[0];
  const int axis = call.axis(x.rank(), 0);
  const bool keepdim = call.flag("keepdims", true);
  if (!call.flag("select_last_index")) return function(x, axis, keepdim);
  return x.size(axis) - 1 - function(x.flip(axis), axis, keepdim);
}

template <Tensor (*function)(const Tensor&, int), int identity>
Tensor cumulative(const Call& call) {
  const Tensor given = call[0];
  const int axis = call.checked_axis(call.read_integer(1), given.rank());
  Tensor x = call.flag("reverse") ? given.flip(axis) : given;
  if (call.flag("exclusive")) x = pad_axis(x, axis, 1, 0, identity).narrow(axis, 0, x.size(axis));
  const Tensor y = function(x, axis).cast(x.dtype());
  return call.flag("reverse") ? y.flip(axis) : y;
}

/// Before opset 13, over the axis and all after it.
template <Tensor (*function)(const Tensor&, int)>
Tensor along_rows(const Call& call) {
  const Tensor x = call[0];
  if (call.opset() >= 13) return function(x, call.axis(x.rank(), -1));
  return function(x.flatten(call.axis(x.rank(), 1)), -1).reshape(x.shape());
}

Tensor hardmax(const Tensor& x, int axis) {
  const Tensor positions = along(arange(x.size(axis)), axis < 0 ? axis + x.rank() : axis, x.rank());
  return (positions == argmax(x, axis, true)).cast(x.dtype());
}

Outputs top_node(const Call& call) {
  const Tensor x = call[0];
  const Dim count = call.opset() < 10 ? call.integer("k") : call.read_dims(1).at(0);
  const auto [values, indices] = topk(x, count, call.axis(x.rank(), -1), {call.flag("largest", true)});
  return {values, indices};
}

constexpr auto reduction_table = std::to_array<Operator>({
    {"ArgMax", position_of_extreme<argmax>},
    {"ArgMin", position_of_extreme<argmin>},
    {"CumProd", cumulative<cumprod, 1>},
    {"CumSum", cumulative<cumsum, 0>},
    {"Hardmax", along_rows<hardmax>},
    {"LogSoftmax", along_rows<log_softmax>},
    {"ReduceL1", reduced<sum_of_magnitudes>},
    {"ReduceL2", reduced<in_floats<euclidean_norm>>},
    {"ReduceLogSum", reduced<log_of_sum>},
    {"ReduceLogSumExp", reduced<in_floats<logsumexp>>},
    {"ReduceMax", reduced<extreme<true>>},
    {"ReduceMean", reduced<in_floats<mean>>},
    {"ReduceMin", reduced<extreme<false>>},
    {"ReduceProd", reduced<prod>},
    {"ReduceSum", reduced<sum>},
    {"ReduceSumSquare", reduced<sum_of_squares>},
    {"Softmax", along_rows<softmax>},
    {"TopK", top_node},
});

}  // namespace

Operators reduction_operators() { return reduction_table; }

}  // namespace mind::onnx
