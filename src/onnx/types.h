// ONNX's numbers for element types.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "mind/dtype.h"

namespace mind::onnx {

/// Nothing for a type that MIND lacks.
std::optional<DType> dtype_of_code(int64_t code);
int32_t code_of(DType dtype);
/// As ONNX spells it: `string`, `int4`.
std::string name_of_code(int64_t code);
/// Throws FormatError for a type that MIND lacks.
DType checked_dtype(int64_t code);

}  // namespace mind::onnx
