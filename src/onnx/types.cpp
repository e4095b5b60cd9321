#include "onnx/types.h"

#include <algorithm>
#include <array>

#include "mind/error.h"
#include "support/format.h"

namespace mind::onnx {
namespace {

struct ElementType {
  const char* name;
  std::optional<DType> dtype = {};
};

/// By code.
constexpr auto element_types = std::to_array<ElementType>({{"undefined"},
                                                           {"float", f32},
                                                           {"uint8", u8},
                                                           {"int8", i8},
                                                           {"uint16", u16},
                                                           {"int16", i16},
                                                           {"int32", i32},
                                                           {"int64", i64},
                                                           {"string"},
                                                           {"bool", bool_},
                                                           {"float16", f16},
                                                           {"double", f64},
                                                           {"uint32", u32},
                                                           {"uint64", u64},
                                                           {"complex64"},
                                                           {"complex128"},
                                                           {"bfloat16", bf16},
                                                           {"float8e4m3fn", f8e4m3},
                                                           {"float8e4m3fnuz"},
                                                           {"float8e5m2", f8e5m2},
                                                           {"float8e5m2fnuz"},
                                                           {"uint4"},
                                                           {"int4"},
                                                           {"float4e2m1"},
                                                           {"float8e8m0"},
                                                           {"uint2"},
                                                           {"int2"}});

bool is_known(int64_t code) { return code >= 0 && code < std::ssize(element_types); }

}  // namespace

std::optional<DType> dtype_of_code(int64_t code) { return is_known(code) ? element_types[code].dtype : std::nullopt; }

int32_t code_of(DType dtype) {
  return static_cast<int32_t>(std::ranges::find(element_types, dtype, &ElementType::dtype) - element_types.begin());
}

std::string name_of_code(int64_t code) {
  return is_known(code) ? element_types[code].name : support::text("number {}", code);
}

DType checked_dtype(int64_t code) {
  if (const std::optional<DType> dtype = dtype_of_code(code)) return *dtype;
  support::fail<FormatError>("the element type {} is not supported", name_of_code(code));
}

}  // namespace mind::onnx
