// What all formats share: from a file's description of an array to a tensor, and from a tensor to bytes.
#pragma once

#include <map>
#include <vector>

#include "mind/tensor.h"
#include "support/source.h"

namespace mind::io {

using support::append_number, support::map_file, support::quote, support::Source;

using Tensors = std::map<std::string, Tensor>;

/// A tensor's limit.
inline constexpr size_t most_axes = 32;

struct Array {
  DType dtype;
  std::vector<uint64_t> shape;
  /// Row-major and little-endian.
  Source data;
};

/// Fails unless a tensor can have the shape, and it calls for this many bytes.
void check_size(const Array& array, uint64_t bytes);
/// Fails unless the data has the right size, and each bool is 0 or 1.
void check_data(const Array& array);
/// Of a checked array. It shares the data if that has an owner and is aligned, and the default device is the CPU.
Tensor to_tensor(const Array& array);

/// Computes them in one schedule. Throws, naming `operation`, if one is undefined.
void prepare_to_save(const char* operation, const Tensors& tensors);
uint64_t size_in_bytes(const Tensor& tensor);

/// A tensor's elements in host memory: its own, if it is on the CPU.
struct HostBytes {
  explicit HostBytes(const Tensor& tensor);
  std::shared_ptr<const void> owner;
  std::string_view bytes;
};

}  // namespace mind::io
