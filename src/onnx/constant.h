// The tensors that a file holds.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <vector>

#include "mind/tensor.h"

namespace mind::proto {
class Tensor;
class SparseTensor;
}  // namespace mind::proto

namespace mind::onnx {

/// Row-major elements on the host.
struct Constant {
  DType dtype = f32;
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;

  int64_t size() const;
  /// Nothing for a float of 8 or 16 bits, which the host doesn't decode.
  std::optional<Scalar> element(int64_t position) const;
  /// On the default device.
  Tensor tensor() const;
};

template <class T>
Constant constant_of(const std::vector<T>& values, std::vector<int64_t> shape) {
  const auto* start = reinterpret_cast<const std::byte*>(values.data());
  return {dtype_of<T>, std::move(shape), {start, start + values.size() * sizeof(T)}};
}

// These throw FormatError. `origin` is the file that holds the message, and external data must lie within its folder.
/// The file that holds the data, unless `origin` does.
std::optional<std::filesystem::path> external_file(const proto::Tensor& tensor, const std::filesystem::path& origin);
/// Of the constant, whether or not there is that much data.
size_t decoded_bytes(const proto::Tensor& tensor);
size_t decoded_bytes(const proto::SparseTensor& tensor);
Constant decode(const proto::Tensor& tensor, const std::filesystem::path& origin);
Constant decode(const proto::SparseTensor& tensor, const std::filesystem::path& origin);

}  // namespace mind::onnx
