#include "device/cuda/driver.h"

#include <algorithm>

#include "mind/error.h"
#include "support/format.h"

namespace mind::device::cuda {

std::string Driver::describe(gpu::Result result) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  error_name.unchecked(result, &name);
  error_text.unchecked(result, &meaning);
  if (name == nullptr || meaning == nullptr) return support::text("CUDA error {}", static_cast<int>(result));
  return support::text("{} ({})", meaning, name);
}

gpu::ContextHandle Driver::primary_context(int number) const {
  gpu::ContextHandle context = 0;
  retain_primary_context(&context, number);
  return context;
}

std::optional<gpu::ContextHandle> Driver::make_current(gpu::ContextHandle context) const {
  gpu::ContextHandle current = 0;
  get_context(&current);
  if (current == context) return {};
  set_context(context);
  return current != 0 ? std::optional(current) : std::nullopt;
}

void Driver::allow_shared_bytes(gpu::Function function, int bytes) const {
  constexpr int most_dynamic_bytes = 8;
  set_function_attribute(function, most_dynamic_bytes, bytes);
}

gpu::TileMap Driver::encode(const uop::TileBox& box, std::span<const uint64_t> slots) const {
  // Drivers before 12.0 lack it, and get no kernel that needs it.
  static const Call<gpu::TileMap*, int, unsigned, Address, const uint64_t*, const uint64_t*, const int*, const int*,
                    int, int, int, int>
      encode_tiled{this, "cuTensorMapEncodeTiled"};
  constexpr int bytes = 0, halves = 1, tf32 = 11, not_interleaved = 0, swizzle_128 = 3, fetch_128 = 2, zeros = 0;
  constexpr std::array<int, 5> every_element{1, 1, 1, 1, 1};
  const size_t rank = box.extents.size();
  std::array<uint64_t, 5> extents{}, strides{};
  // The driver refuses an empty array, of which no kernel reads anything.
  for (size_t axis = 0; axis < rank; ++axis) extents.at(axis) = std::max<uint64_t>(slots[2 + axis], 1);
  for (size_t axis = 1; axis < rank; ++axis) strides.at(axis - 1) = slots[1 + rank + axis] * box.element_bytes;
  gpu::TileMap map{};
  encode_tiled(&map, std::array{bytes, halves, tf32}.at(box.element_bytes / 2), rank,
               slots[0] + slots[1] * box.element_bytes, extents.data(), strides.data(), box.extents.data(),
               every_element.data(), not_interleaved, swizzle_128, fetch_128, zeros);
  return map;
}

const Driver& driver() try {
  static const Driver& loaded = *new Driver(support::Library::open("libcuda.so.1"));
  return loaded;
} catch (const DeviceError& error) {
  support::fail<DeviceError>("no usable CUDA driver ({}); install NVIDIA's driver", error.what());
}

}  // namespace mind::device::cuda
