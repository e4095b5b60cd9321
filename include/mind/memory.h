// Tensors as raw memory: copied, borrowed from the caller, or lent to it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "mind/tensor.h"

namespace mind {

/// In bytes.
[[nodiscard]] size_t element_size(DType dtype);

/// Copies row-major elements, at any alignment, to the default device. One extent may be -1.
[[nodiscard]] Tensor from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype);
/// Waits for the elements. Row-major.
[[nodiscard]] std::vector<std::byte> to_bytes(const Tensor& tensor);

struct BlobOptions {
  /// In elements, and of any sign. Empty means row-major.
  std::vector<int64_t> strides = {};
  /// Whose memory it is.
  Device device = "cpu";
  /// Released when no tensor or kernel needs the memory any more. Its deleter may run on any thread that uses MIND, and
  /// must not call MIND. Without an owner the caller keeps the memory alive for that long.
  std::shared_ptr<const void> owner = {};
  /// A promise that the memory never changes, so that results may share it.
  bool immutable = false;
};

/// Wraps the caller's memory, which must be aligned to one element, without a copy. MIND never writes to it.
///
/// The caller may: each read of this tensor, and each call of a traced function, sees the memory as it is then. Lazy
/// tensors and assignments see it as it is when they are computed, so before you write, `realize` what you keep and
/// `synchronize`. What has been computed never shares the memory. `assign` parts the tensor from it.
[[nodiscard]] Tensor from_blob(const void* data, const Shape& shape, DType dtype, const BlobOptions& options = {});
template <detail::Number T>
[[nodiscard]] Tensor from_blob(const T* data, const Shape& shape, const BlobOptions& options = {}) {
  return from_blob(data, shape, dtype_of<T>, options);
}

/// Waits for the elements, and points to them on the tensor's device. Row-major. They must not be written. While the
/// pointer lives MIND neither frees nor changes them, whatever is assigned to the tensor.
[[nodiscard]] std::shared_ptr<const void> data_ptr(const Tensor& tensor);

}  // namespace mind
