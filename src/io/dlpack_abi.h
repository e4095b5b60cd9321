// The layout of DLPack 1.1's structs. They have names of their own, so as not to clash with a program's dlpack.h.
#pragma once

#include <cstdint>

namespace mind::io::dlpack {

enum class DeviceType : int32_t { cpu = 1, cuda = 2, cuda_host = 3, rocm = 10, rocm_host = 11, cuda_managed = 13 };
enum class Code : uint8_t { signed_ = 0, unsigned_ = 1, ieee = 2, bfloat = 4, boolean = 6, e4m3fn = 10, e5m2 = 12 };

struct DataType {
  Code code;
  uint8_t bits;
  uint16_t lanes = 1;
  bool operator==(const DataType&) const = default;
};

struct Array {
  void* data;
  DeviceType device_type;
  int32_t device_id;
  int32_t rank;
  DataType dtype;
  int64_t* shape;
  /// In elements. Null means row-major.
  int64_t* strides;
  uint64_t byte_offset;
};

/// DLManagedTensor
struct Legacy {
  Array array;
  void* manager;
  void (*deleter)(Legacy*);
};

/// DLManagedTensorVersioned. Only the members up to the flags are the same in every major version.
struct Versioned {
  static constexpr uint64_t read_only = 1, is_copied = 2;
  uint32_t major_version = 1, minor_version = 1;
  void* manager = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  uint64_t flags = 0;
  Array array = {};
};

}  // namespace mind::io::dlpack
