// Judging the elements that a kernel gave. The arrays are dense.
#pragma once

#include <optional>
#include <string>

#include "jit/host_array.h"

namespace mind::exec {

/// The position of the first.
std::optional<int64_t> find_nan(const HostArray& array);

/// With all NaNs as one, since devices give them different payloads.
std::string hash_elements(const HostArray& array);

/// How a kernel's arithmetic may differ from the interpreter's, by numerics.md.
enum class Leeway : uint8_t { none, inexact_floats, matrix_unit };

/// Says how many elements differ, and which is the first. Nothing if they agree.
std::optional<std::string> describe_mismatch(const HostArray& given, const HostArray& expected, Leeway leeway);

/// `[2, 0, 5]`
std::string indices_text(const HostArray& array, int64_t position);

}  // namespace mind::exec
