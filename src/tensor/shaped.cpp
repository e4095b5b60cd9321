#include "mind/shaped.h"

#include <algorithm>

#include "tensor/check.h"
#include "uop/build.h"

namespace mind::detail::shaped {

Tensor checked(const Tensor& tensor, DType dtype, std::initializer_list<int64_t> extents) {
  const UOp x = graph_of(tensor);
  if (x.dtype() != dtype) {
    fail<DTypeError>("Shaped: needs {}, not {}; convert with cast()", uop::name_of(dtype), uop::name_of(x.dtype()));
  }
  const auto fits = [](const UOp& extent, int64_t wanted) { return wanted == dyn || uop::equals(extent, wanted); };
  if (!std::ranges::equal(x.shape(), extents, fits)) {
    const auto spelled = [](int64_t extent) { return extent == dyn ? "dyn" : std::to_string(extent); };
    fail<ShapeError>("Shaped: needs [{}], not {}", support::join(extents, ", ", spelled), shape_text(x));
  }
  return tensor;
}

Shape filled_in(std::initializer_list<int64_t> extents, const Shape& given) {
  std::vector<Dim> dims;
  auto next = given.begin();
  for (const int64_t extent : extents) dims.push_back(extent == dyn && next != given.end() ? *next++ : extent);
  return dims;
}

}  // namespace mind::detail::shaped
