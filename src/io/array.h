// What all formats share: from a file's description of an array to a tensor, and from a tensor to bytes.
#pragma once

#include <map>
#include <vector>

#include "io/source.h"
#include "mind/tensor.h"

namespace mind::io {

using Tensors = std::map<std::string, Tensor>;

/// NumPy's limit.
inline constexpr size_t most_axes = 64;

struct Array {
  DType dtype;
  std::vector<uint64_t> shape;
  /// Row-major and little-endian.
  Source data;
};

/// The bytes that the dtype and shape call for. Fails if that overflows.
uint64_t size_in_bytes(const Array& array);
/// Fails unless the data is as long as that, and each bool is 0 or 1.
void check_data(const Array& array);
/// Of a checked array. It shares the data if the default device is the CPU and the data is aligned.
Tensor to_tensor(const Array& array);

/// Computes them in one schedule. Throws, naming `operation`, if one is undefined or could not be loaded again.
void prepare_to_save(const char* operation, const Tensors& tensors);
uint64_t size_in_bytes(const Tensor& tensor);

/// A tensor's elements in host memory: its own, if it is on the CPU.
struct HostBytes {
  explicit HostBytes(const Tensor& tensor);
  std::shared_ptr<const void> owner;
  std::string_view bytes;
};

}  // namespace mind::io
