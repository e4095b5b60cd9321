#include "jit/host_array.h"

namespace mind::exec {

int64_t HostArray::product(size_t first_axis, size_t last_axis) const {
  int64_t elements = 1;
  for (size_t axis = first_axis; axis < last_axis; ++axis) elements *= shape[axis];
  return elements;
}

Extents HostArray::strides() const {
  Extents result;
  for (size_t axis = 0; axis < shape.size(); ++axis) result.push_back(product(axis + 1, shape.size()));
  return result;
}

uop::Bits HostArray::at(int64_t position) const {
  const HostArray* array = this;
  while (array->view) {
    const View& through = *array->view;
    int64_t rest = position;
    position = through.offset;
    for (int axis = static_cast<int>(array->shape.size()); axis-- > 0;) {
      const int64_t index = axis == 0 ? rest : rest % array->shape[axis];
      if (axis > 0) rest /= array->shape[axis];
      if (axis == through.padded_axis && (index < through.begin || index >= through.end)) return through.fill;
      position += index * through.strides[axis];
    }
    array = through.source.get();
  }
  return uop::read_element(array->data(), dtype, position);
}

}  // namespace mind::exec
