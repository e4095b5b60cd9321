// Reductions, and what is made of them along one axis.
#include "mind/reductions.h"

#include <array>
#include <numeric>

#include "mind/elementwise.h"
#include "mind/normalization.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

/// The result keeps the input's type.
template <Tensor (*function)(const Tensor&, const Axes&, bool)>
Tensor reduced(const Call& call) {
  const Tensor x = call[0];
  std::vector<int64_t> axes = call.integers_or_input("axes", 1);
  if (axes.empty() && !call.flag("noop_with_empty_axes")) {
    axes.resize(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
  }
  return function(x, axes, call.flag("keepdims", true)).cast(x.dtype());
}

/// Before opset 13, over the axis and all after it.
template <Tensor (*function)(const Tensor&, int)>
Tensor along_rows(const Call& call) {
  const Tensor x = call[0];
  if (call.opset() >= 13) return function(x, call.axis(x.rank(), -1));
  return function(x.flatten(call.axis(x.rank(), 1)), -1).reshape(x.shape());
}

constexpr auto reduction_table = std::to_array<Operator>({
    {"LogSoftmax", along_rows<log_softmax>},
    {"ReduceMean", reduced<mean>},
    {"ReduceSum", reduced<sum>},
    {"Softmax", along_rows<softmax>},
});

}  // namespace

Operators reduction_operators() { return reduction_table; }

}  // namespace mind::onnx
