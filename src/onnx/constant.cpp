#include "onnx/constant.h"

#include <schema.pb.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "mind/error.h"
#include "mind/memory.h"
#include "onnx/types.h"
#include "support/source.h"

namespace mind::onnx {
namespace {

namespace fs = std::filesystem;

/// A few bytes of a file can describe a sparse tensor of any size.
constexpr size_t most_densified_bytes = size_t{1} << 32;

template <class... Arguments>
[[noreturn]] void reject(const proto::Tensor& tensor, fmt::format_string<const Arguments&...> pattern,
                         const Arguments&... arguments) {
  support::fail<FormatError>("tensor {}: {}", support::quote(tensor.name()), support::text(pattern, arguments...));
}

size_t bytes_needed(const proto::Tensor& named, const google::protobuf::RepeatedField<int64_t>& shape) {
  constexpr int most_axes = 32;
  if (shape.size() > most_axes) reject(named, "its shape has more than {} axes", most_axes);
  size_t bytes = element_size(checked_dtype(named.data_type()));
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes)) {
      reject(named, "its shape [{}] is impossible", support::join(shape));
    }
  }
  return bytes;
}

std::optional<std::string> external_entry(const proto::Tensor& tensor, std::string_view key) {
  const auto found = std::ranges::find(tensor.external_data(), key, &proto::Tensor::Entry::key);
  return found == tensor.external_data().end() ? std::nullopt : std::optional(found->value());
}

uint64_t external_number(const proto::Tensor& tensor, std::string_view key, uint64_t otherwise) {
  const std::optional<std::string> digits = external_entry(tensor, key);
  if (!digits) return otherwise;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits->data(), digits->data() + digits->size(), number);
  if (error != std::errc() || end != digits->data() + digits->size()) {
    reject(tensor, "the {} of its external data is {}", key, support::quote(*digits));
  }
  return number;
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

/// Links are resolved first, so none leads out. A model that is a link itself, as in a download cache, has two folders.
fs::path external_path(const proto::Tensor& tensor, const fs::path& origin) {
  const std::string location = external_entry(tensor, "location").value_or("");
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(fs::absolute(origin).parent_path(), error);
  const fs::path real_folder = fs::weakly_canonical(folder / origin.filename(), error).parent_path();
  fs::path path = fs::weakly_canonical(folder / location, error);
  const bool is_plain = !location.empty() && location.find('\0') == std::string::npos;
  if (error || !is_plain || fs::path(location).is_absolute() ||
      !lies_within((folder / location).lexically_normal(), folder) ||
      !(lies_within(path, folder) || lies_within(path, real_folder))) {
    reject(tensor, "its external data {} is not within the model's folder", support::quote(location));
  }
  if (!fs::exists(path, error)) reject(tensor, "its external data {} is missing", support::quote(location));
  return path;
}

std::vector<std::byte> copy_of(std::string_view bytes) {
  const auto* start = reinterpret_cast<const std::byte*>(bytes.data());
  return {start, start + bytes.size()};
}

/// The low bytes of each: narrow elements are stored in wider fields.
template <class Field>
std::vector<std::byte> narrowed(const Field& field, size_t width) {
  std::vector<std::byte> bytes(field.size() * width);
  for (int i = 0; i < field.size(); ++i) std::memcpy(&bytes[i * width], &field[i], width);
  return bytes;
}

void check_length(const proto::Tensor& tensor, size_t length) {
  const size_t needed = decoded_bytes(tensor);
  if (length == needed) return;
  reject(tensor, "its shape [{}] needs {} bytes, and it has {}", support::join(tensor.dims()), needed, length);
}

std::vector<std::byte> data_of(const proto::Tensor& tensor, DType dtype, size_t needed, const fs::path& origin) {
  if (const std::optional<fs::path> path = external_file(tensor, origin)) {
    const support::Source file = support::map_file(*path);
    const std::string_view bytes =
        file.range(external_number(tensor, "offset", 0), external_number(tensor, "length", needed),
                   "tensor " + support::quote(tensor.name()));
    check_length(tensor, bytes.size());
    return copy_of(bytes);
  }
  if (tensor.has_raw_data()) return copy_of(tensor.raw_data());
  switch (dtype) {
    case f32: return narrowed(tensor.float_data(), 4);
    case f64: return narrowed(tensor.double_data(), 8);
    case i64: return narrowed(tensor.int64_data(), 8);
    case u32:
    case u64: return narrowed(tensor.uint64_data(), element_size(dtype));
    default: return narrowed(tensor.int32_data(), element_size(dtype));
  }
}

template <class T>
Scalar element_at(const std::vector<std::byte>& bytes, int64_t position) {
  T value;
  std::memcpy(&value, &bytes.at(position * sizeof(T)), sizeof(T));
  return value;
}

}  // namespace

int64_t Constant::size() const { return static_cast<int64_t>(bytes.size() / element_size(dtype)); }

std::optional<Scalar> Constant::element(int64_t position) const {
  switch (dtype) {
    case bool_: return Scalar(bytes.at(position) != std::byte{0});
    case i8: return element_at<int8_t>(bytes, position);
    case i16: return element_at<int16_t>(bytes, position);
    case i32: return element_at<int32_t>(bytes, position);
    case i64: return element_at<int64_t>(bytes, position);
    case u8: return element_at<uint8_t>(bytes, position);
    case u16: return element_at<uint16_t>(bytes, position);
    case u32: return element_at<uint32_t>(bytes, position);
    case u64: return element_at<uint64_t>(bytes, position);
    case f32: return element_at<float>(bytes, position);
    case f64: return element_at<double>(bytes, position);
    default: return std::nullopt;
  }
}

Tensor Constant::tensor() const {
  // One number is a literal in a kernel, and needs no load.
  const std::optional<Scalar> only = size() == 1 ? element(0) : std::nullopt;
  return only ? full(shape, *only, dtype) : from_bytes(bytes, shape, dtype);
}

std::optional<fs::path> external_file(const proto::Tensor& tensor, const fs::path& origin) {
  return tensor.data_location() == 1 ? std::optional(external_path(tensor, origin)) : std::nullopt;
}

size_t decoded_bytes(const proto::Tensor& tensor) { return bytes_needed(tensor, tensor.dims()); }

size_t decoded_bytes(const proto::SparseTensor& tensor) {
  const size_t needed = bytes_needed(tensor.values(), tensor.dims());
  if (needed <= most_densified_bytes) return needed;
  reject(tensor.values(), "it is sparse, and would take {} bytes, which is more than {}", needed, most_densified_bytes);
}

Constant decode(const proto::Tensor& tensor, const fs::path& origin) {
  Constant constant{checked_dtype(tensor.data_type()), {tensor.dims().begin(), tensor.dims().end()}, {}};
  constant.bytes = data_of(tensor, constant.dtype, decoded_bytes(tensor), origin);
  check_length(tensor, constant.bytes.size());
  if (constant.dtype == bool_) {
    for (std::byte& byte : constant.bytes) byte = static_cast<std::byte>(byte != std::byte{0});
  }
  return constant;
}

Constant decode(const proto::SparseTensor& tensor, const fs::path& origin) {
  const Constant values = decode(tensor.values(), origin), indices = decode(tensor.indices(), origin);
  Constant dense{values.dtype, {tensor.dims().begin(), tensor.dims().end()}, {}};
  const size_t width = element_size(dense.dtype);
  dense.bytes.resize(decoded_bytes(tensor));
  // Each index is a position in row-major order, or a row of coordinates.
  const std::vector<int64_t> extents = indices.shape.size() == 2 ? dense.shape : std::vector{dense.size()};
  if (indices.dtype != i64 || indices.size() != values.size() * std::ssize(extents)) {
    reject(tensor.values(), "it is sparse, and its indices don't match its values");
  }
  for (int64_t value = 0, next = 0; value < values.size(); ++value) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      const auto index = element_at<int64_t>(indices.bytes, next++).as<int64_t>();
      // Before an extent of 0, the others could make the position overflow.
      if (index < 0 || index >= extent || dense.bytes.empty()) {
        reject(tensor.values(), "it is sparse, and has an index out of range");
      }
      position = position * extent + index;
    }
    std::memcpy(&dense.bytes[position * width], &values.bytes[value * width], width);
  }
  return dense;
}

}  // namespace mind::onnx
