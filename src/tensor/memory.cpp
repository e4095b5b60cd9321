#include "mind/memory.h"

#include <algorithm>

#include "tensor/check.h"
#include "tensor/faults.h"
#include "tensor/realize.h"
#include "tensor/thread_state.h"
#include "uop/build.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;

size_t element_size(DType dtype) {
  check_dtype("element_size", dtype);
  return uop::size_of(dtype);
}

Tensor from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype) {
  check_dtype("from_bytes", dtype);
  const size_t size = element_size(dtype);
  if (bytes.size() % size != 0) {
    fail<ShapeError>("from_bytes: {} bytes are not a whole number of {} elements", bytes.size(), uop::name_of(dtype));
  }
  if (dtype == bool_ && std::ranges::any_of(bytes, [](std::byte byte) { return byte > std::byte{1}; })) {
    throw DTypeError("from_bytes: a bool is neither 0 nor 1; read the bytes as u8, and cast that");
  }
  const UOps extents =
      fitted_shape("from_bytes", shape, uop::index(static_cast<int64_t>(bytes.size() / size)), "the data");
  return hold(upload(bytes.data(), dtype, extents, current_context().default_device()));
}

std::vector<std::byte> to_bytes(const Tensor& tensor) {
  const UOp value = graph_of(tensor);
  std::vector<std::byte> bytes(prepare_download(value));
  download(value, bytes.data());
  return bytes;
}

Tensor from_blob(const void* data, const Shape& shape, DType dtype, const BlobOptions& options) {
  device::Device& device = Access::opened(options.device);
  auto cell = new_cell(device);
  cell->storage =
      std::make_shared<exec::Storage>(device, reinterpret_cast<device::Address>(data), options.owner, std::in_place);
  return hold(value_of(std::move(cell), dtype, checked_shape("from_blob", shape)));
}

std::shared_ptr<const void> data_ptr(const Tensor& tensor) {
  const UOp value = graph_of(tensor);
  prepare_download(value);
  compute({value});
  const Cell& cell = cell_of(value);
  cell.device->synchronize();
  throw_faults();
  return {cell.storage, reinterpret_cast<const void*>(cell.storage->address())};
}

}  // namespace mind
