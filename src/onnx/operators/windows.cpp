#include "onnx/operators/windows.h"

#include <algorithm>

#include "mind/movement.h"
#include "onnx/operators/common.h"

namespace mind::onnx {

std::vector<int64_t> sizes_attribute(const Call& call, std::string_view name, size_t count, int64_t least) {
  std::vector<int64_t> sizes = call.integers(name);
  if (sizes.empty()) sizes.assign(count, least);
  if (sizes.size() != count) call.refuse("its {} must be {} numbers, not {}", name, count, sizes.size());
  for (const int64_t size : sizes) checked_size(call, name, size, least);
  return sizes;
}

std::vector<int64_t> spatial_extents(const Tensor& x) {
  std::vector<int64_t> extents;
  for (int axis = 2; axis < x.rank(); ++axis) extents.push_back(x.size(axis).value());
  return extents;
}

std::string padding_rule(const Call& call) {
  return one_of(call, "auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
}

Windows::Windows(const Call& call, std::vector<int64_t> sizes)
    : kernel(std::move(sizes)),
      strides(sizes_attribute(call, "strides", kernel.size(), 1)),
      dilations(sizes_attribute(call, "dilations", kernel.size(), 1)) {
  for (const int64_t size : kernel) checked_size(call, "kernel", size);
  const std::vector<int64_t> pads = sizes_attribute(call, "pads", 2 * kernel.size(), 0);
  before.assign(pads.begin(), pads.begin() + count());
  after.assign(pads.begin() + count(), pads.end());
}

Windows::Windows(const Call& call, std::vector<int64_t> sizes, const Shape& input) : Windows(call, std::move(sizes)) {
  const std::string rule = padding_rule(call);
  for (int axis = 0; axis < count(); ++axis) {
    if (rule == "VALID") before[axis] = after[axis] = 0;
    if (!rule.starts_with("SAME")) continue;
    const Dim past_last_start = (input[axis - count()] - 1) % strides[axis];
    const int64_t total = std::max<int64_t>(span(axis) - 1 - past_last_start.value(), 0);
    before[axis] = rule == "SAME_UPPER" ? total / 2 : total - total / 2;
    after[axis] = total - before[axis];
  }
}

Tensor Windows::padded(const Tensor& x, Scalar fill) const {
  std::vector<std::pair<int64_t, int64_t>> amounts(x.rank() - count());
  for (int axis = 0; axis < count(); ++axis) amounts.emplace_back(before[axis], after[axis]);
  return std::ranges::count(amounts, std::pair<int64_t, int64_t>()) == x.rank() ? x : pad(x, amounts, fill);
}

Tensor Windows::view(const Tensor& x, Scalar fill) const {
  Tensor windows = padded(x, fill);
  for (int axis = 0; axis < count(); ++axis) {
    windows = windows.unfold(x.rank() - count() + axis, span(axis), strides[axis]);
    windows = windows.slice(-1, 0, span(axis), dilations[axis]);
  }
  return windows.flatten(x.rank());
}

}  // namespace mind::onnx
