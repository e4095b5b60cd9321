#include "io/array.h"

#include <algorithm>

#include "mind/error.h"
#include "mind/memory.h"

namespace mind::io {

void check_size(const Array& array, uint64_t bytes) {
  // A tensor's limit, which holds for the other extents of an empty one too.
  constexpr uint64_t most_elements = uint64_t{1} << 56;
  if (array.shape.size() > most_axes) array.data.fail("its shape has more than {} axes", most_axes);
  uint64_t elements = 1;
  for (const uint64_t extent : array.shape) {
    if (__builtin_mul_overflow(elements, std::max<uint64_t>(extent, 1), &elements) || elements >= most_elements) {
      array.data.fail("the size of its shape, [{}], overflows", support::join(array.shape));
    }
  }
  const uint64_t needed = std::ranges::count(array.shape, 0) > 0 ? 0 : elements * element_size(array.dtype);
  if (needed != bytes) {
    array.data.fail("truncated or damaged: its shape, [{}], needs {} bytes, and there are {}",
                    support::join(array.shape), needed, bytes);
  }
}

void check_data(const Array& array) {
  const std::string_view bytes = array.data.bytes;
  check_size(array, bytes.size());
  if (array.dtype == bool_ && std::ranges::any_of(bytes, [](unsigned char byte) { return byte > 1; })) {
    array.data.fail("a bool is neither 0 nor 1");
  }
}

Tensor to_tensor(const Array& array) {
  const std::string_view bytes = array.data.bytes;
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % element_size(array.dtype) == 0;
  if (array.data.owner && aligned && !bytes.empty() && zeros({}).device() == "cpu") {
    return from_blob(bytes.data(), array.shape, array.dtype, {.owner = array.data.owner, .immutable = true});
  }
  return from_bytes(std::as_bytes(std::span(bytes)), array.shape, array.dtype);
}

void prepare_to_save(const char* operation, const Tensors& tensors) {
  std::vector<Tensor> all;
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) support::fail<Error>("{}: the tensor {} is undefined", operation, quote(name));
    all.push_back(tensor);
  }
  realize(all);
}

uint64_t size_in_bytes(const Tensor& tensor) { return tensor.numel() * element_size(tensor.dtype()); }

HostBytes::HostBytes(const Tensor& tensor) {
  if (tensor.device() == "cpu") {
    owner = data_ptr(tensor);
  } else {
    const auto copy = std::make_shared<std::vector<std::byte>>(to_bytes(tensor));
    owner = {copy, copy->data()};
  }
  bytes = {static_cast<const char*>(owner.get()), size_in_bytes(tensor)};
}

}  // namespace mind::io
