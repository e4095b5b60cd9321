#include "tensor/layers/windows.h"

#include <algorithm>

#include "tensor/check.h"
#include "uop/build.h"
#include "uop/print.h"
#include "uop/tensors.h"

namespace mind::detail {

using namespace uop;

std::vector<int64_t> window_attributes(int64_t first, int64_t second, const std::vector<Slide>& slides) {
  std::vector<int64_t> all{first, second};
  for (const auto& [size, stride, padding, dilation, overhang] : slides) {
    all.insert(all.end(), {size, stride, padding, dilation, overhang});
  }
  return all;
}

std::vector<int64_t> per_axis(const char* operation, const char* option, const Axes& given, size_t count, int least) {
  std::vector<int64_t> values(given.begin(), given.end());
  if (values.size() == 1) values.resize(count, values[0]);
  if (values.size() != count || std::ranges::min(values) < least) {
    fail<ShapeError>("{}: {} must be one or {} numbers of at least {}, not [{}]", operation, option, count, least,
                     support::join(given));
  }
  return values;
}

void check_windows(const char* operation, const UOps& shape, const std::vector<Slide>& slides) {
  UOps padded = shape, view = shape;
  for (size_t axis = shape.size() - slides.size(); const Slide& slide : slides) {
    const Interval extent = shape[axis].bounds();
    const int64_t added = 2 * slide.padding + slide.overhang;
    // By division, as the span of a window that doesn't fit may overflow.
    if (const int64_t room = extent.min + added; room < 1 || (room - 1) / slide.dilation < slide.size - 1) {
      fail<ShapeError>("{}: a window of {} with dilation {} doesn't fit into {} padded by {}", operation, slide.size,
                       slide.dilation, shape_string(shape), slide.padding);
    }
    padded[axis] = index(extent.max + added);
    view[axis++] = index((extent.max + added - slide.span()) / slide.stride + 1);
    view.push_back(index(slide.size));
  }
  check_size(operation, padded);
  check_size(operation, view);
}

UOp windows(UOp x, const std::vector<Slide>& slides, const UOp& fill) {
  const int first = x.rank() - static_cast<int>(slides.size());
  for (int axis = first; const Slide& slide : slides) {
    x = pad(x, axis++, index(slide.padding), index(slide.padding + slide.overhang), fill);
  }
  for (int axis = first; const Slide& slide : slides) {
    x = make(Op::Window, {x}, Sliding{axis++, slide.size, slide.stride, slide.dilation});
  }
  return x;
}

UOp dilate(const UOp& x, int axis, int64_t step) {
  if (step == 1 || equals(x.shape()[axis], 0)) return x;
  const UOp &length = x.shape()[axis], zero = constant(x.dtype(), 0);
  UOps shape = x.shape();
  shape[axis] = length * step;
  const UOp spaced = pad(reshape_axis(x, axis, {length, index(1)}), axis + 1, index(0), index(step - 1), zero);
  return slice(reshape(spaced, shape), axis, index(0), (length - 1) * step + 1);
}

}  // namespace mind::detail
