#include "mind/memory.h"

#include <algorithm>
#include <cstdlib>

#include "tensor/check.h"
#include "tensor/faults.h"
#include "tensor/realize.h"
#include "tensor/thread_state.h"
#include "uop/build.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;

namespace {

/// Where strides put the elements of an array, counted in elements from its first.
struct Layout {
  struct Axis {
    int position;
    int64_t extent, stride;
  };
  /// Those that move through memory, longest stride first.
  std::vector<Axis> axes;
  int64_t lowest = 0, span = 1;
  bool is_row_major = true;

  Layout(const Shape& shape, const std::vector<int64_t>& strides) {
    const auto refuse = [&](const char* cause) {
      fail<ShapeError>("from_blob: the strides [{}] {} [{}]", support::join(strides), cause,
                       support::join(shape, ", ", [](const Dim& extent) { return std::to_string(extent.value()); }));
    };
    if (!strides.empty() && strides.size() != shape.size()) refuse("are not one for each axis of");
    int64_t dense = 1;
    for (int position = static_cast<int>(shape.size()); position-- > 0;) {
      const int64_t extent = shape[position].value(), stride = strides.empty() ? dense : strides[position];
      if (extent <= 1) continue;
      is_row_major &= stride == dense;
      dense *= extent;
      const int64_t longest = (most_elements - span) / (extent - 1);
      if (stride > longest || stride < -longest) refuse("reach too far in");
      if (stride != 0) axes.push_back({position, extent, stride});
      span += (extent - 1) * std::abs(stride);
      lowest += (extent - 1) * std::min<int64_t>(stride, 0);
    }
    std::ranges::sort(axes, std::greater(), [](const Axis& axis) { return std::abs(axis.stride); });
  }

  /// Each axis is a dilated window over what is left of the span, until one place is left.
  UOp view(UOp x, const UOps& shape) const {
    UOps moving(shape.size(), uop::index(1));
    std::vector<int> order = {0};
    for (const auto& [position, extent, stride] : axes) {
      x = uop::make(uop::Op::Window, {x}, uop::Sliding{0, extent, 1, std::abs(stride)});
      check_size("from_blob", x.shape());
      if (stride < 0) x = uop::flip(x, x.rank() - 1);
      moving[position] = shape[position];
      order.push_back(x.rank() - 1);
    }
    std::ranges::sort(order.begin() + 1, order.end(), {}, [&](int axis) { return axes[axis - 1].position; });
    return uop::broadcast(uop::reshape(uop::permute(x, order), moving), shape);
  }
};

}  // namespace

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
  check_dtype("from_blob", dtype);
  const UOps extents = checked_shape("from_blob", shape);
  device::Device& device = Access::opened(options.device);
  const Layout layout(shape, options.strides);
  if (std::ranges::count(shape, Dim(0)) > 0) return result("from_blob", uop::filled(extents, dtype, 0), &device);

  const auto address = reinterpret_cast<device::Address>(data);
  const int64_t size = uop::size_of(dtype);
  if (data == nullptr) throw Error("from_blob: the pointer is null");
  if (address % size != 0) {
    fail<Error>("from_blob: {} elements need an address that is a multiple of {}, not {}; copy them with from_bytes",
                uop::name_of(dtype), size, data);
  }
  // A GPU's kernels load several elements at once, counting from an aligned start. What is skipped is never read.
  const device::Address lowest = address + layout.lowest * size;
  const int64_t skipped = device.is_host() ? 0 : static_cast<int64_t>(lowest % uop::Target().access_bytes) / size;
  const int64_t length = skipped + layout.span;
  auto cell = new_cell(device);
  cell->storage = std::make_shared<exec::Storage>(
      device, length * size, exec::Storage::Loan{lowest - skipped * size, options.owner, !options.immutable});
  if (layout.is_row_major && skipped == 0) return hold(value_of(std::move(cell), dtype, extents));

  const UOp memory = value_of(std::move(cell), dtype, {uop::index(length)});
  Tensor view =
      result("from_blob", layout.view(uop::slice(memory, 0, uop::index(skipped), uop::index(layout.span)), extents));
  cell_of(graph_of(view)).live = !options.immutable;
  return view;
}

std::shared_ptr<const void> data_ptr(const Tensor& tensor) {
  const UOp value = present(graph_of(tensor));
  prepare_download(value);
  compute({value});
  const Cell& cell = cell_of(value);
  cell.device->synchronize();
  throw_faults();
  return {cell.storage, reinterpret_cast<const void*>(cell.storage->address())};
}

}  // namespace mind
