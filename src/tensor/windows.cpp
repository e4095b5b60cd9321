#include "tensor/windows.h"

#include <algorithm>

#include "tensor/check.h"
#include "uop/build.h"
#include "uop/tensors.h"

namespace mind::detail {

using namespace uop;

std::vector<int64_t> per_axis(const char* operation, const char* option, const Axes& given, size_t count, int least) {
  std::vector<int64_t> values(given.begin(), given.end());
  if (values.size() == 1) values.resize(count, values[0]);
  if (values.size() != count || std::ranges::min(values) < least) {
    fail<ShapeError>("{}: {} must be one or {} numbers of at least {}, not [{}]", operation, option, count, least,
                     support::join(given));
  }
  return values;
}

void check_windows(const char* operation, const UOp& x, const std::vector<Slide>& slides) {
  for (size_t i = 0; i < slides.size(); ++i) {
    const int64_t extent = x.shape()[x.rank() - slides.size() + i].bounds().min + 2 * slides[i].padding;
    if (extent < slides[i].span()) {
      fail<ShapeError>("{}: a window that spans {} doesn't fit into {} padded by {}", operation, slides[i].span(),
                       shape_text(x), slides[i].padding);
    }
  }
}

UOp windows(UOp x, const std::vector<Slide>& slides, const UOp& fill) {
  int axis = x.rank() - static_cast<int>(slides.size());
  for (const auto& [size, stride, padding, dilation] : slides) {
    x = make(Op::Window, {pad(x, axis, index(padding), index(padding), fill)}, Sliding{axis, size, stride, dilation});
    ++axis;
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
