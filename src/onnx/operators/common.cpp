#include "onnx/operators/common.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "mind/elementwise.h"
#include "mind/movement.h"
#include "onnx/frame.h"
#include "support/source.h"

namespace mind::onnx {

Tensor as_wide_float(const Tensor& x) {
  return x.cast(is_real(x) ? std::max(x.dtype(), f32) : x.device().widest_float());
}

Tensor converted(const Call& call, const Tensor& x, DType dtype) {
  if ((dtype != f8e4m3 && dtype != f8e5m2) || !call.flag("saturate", true) || x.dtype() == dtype) return x.cast(dtype);
  const double greatest = dtype == f8e4m3 ? 448 : 57344;
  return clamp(x.dtype() == f64 ? x : x.cast(f32), -greatest, greatest).cast(dtype);
}

Dim elements_between(const Shape& shape, int first, int end) {
  return std::accumulate(shape.begin() + first, shape.begin() + end, Dim(1), std::multiplies<>());
}

std::vector<int64_t> axes_between(int first, int end) {
  std::vector<int64_t> axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Tensor along(const Tensor& vector, int axis, int rank) {
  std::vector<Dim> shape(rank, 1);
  shape.at(axis) = elements_between(vector.shape(), 0, vector.rank());
  return vector.reshape(shape);
}

Tensor pad_axis(const Tensor& x, int axis, int64_t before, int64_t after, Scalar fill) {
  std::vector<std::pair<int64_t, int64_t>> amounts(x.rank());
  amounts.at(axis) = {before, after};
  return pad(x, amounts, fill);
}

std::string one_of(const Call& call, std::string_view name, std::initializer_list<std::string_view> choices) {
  std::string given = call.text(name, std::string(*choices.begin()));
  if (std::ranges::count(choices, given) == 0) {
    call.refuse("its {} is {}, and must be one of {}", name, support::quote(given), support::join(choices));
  }
  return given;
}

int64_t checked_size(const Call& call, std::string_view name, int64_t size, int64_t least) {
  if (size < least || size > INT32_MAX) call.refuse("its {} cannot be {}", name, size);
  return size;
}

int64_t size_attribute(const Call& call, std::string_view name, std::optional<int64_t> otherwise) {
  return checked_size(call, name, call.integer(name, otherwise));
}

int64_t unrolled_steps(const Dim& extent) {
  constexpr int64_t most = 1 << 16;
  if (extent.value() > most) support::fail<LimitError>("it would take {} steps, and may take {}", extent.value(), most);
  return extent.value();
}

int64_t counted_steps(const Call& call, const Dim& extent, int nodes_each) {
  call.frame().add_work(unrolled_steps(extent) * nodes_each);
  return extent.value();
}

Tensor input_of_rank(const Call& call, int input, int least, int most) {
  Tensor x = call[input];
  if (x.rank() >= least && x.rank() <= most) return x;
  const char* bound = least == most ? "" : x.rank() < least ? "at least " : "at most ";
  support::fail<ShapeError>("input {} must have {}{} axes, not {}", input, bound, std::clamp(x.rank(), least, most),
                            x.rank());
}

Tensor channels_first(const Call& call, int least_spatial) {
  return input_of_rank(call, 0, 2 + least_spatial, INT_MAX);
}

}  // namespace mind::onnx
