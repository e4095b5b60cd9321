// Checks of modules' arguments.
#pragma once

#include <cstdint>
#include <string>

#include "mind/dtype.h"
#include "mind/error.h"
#include "support/format.h"
#include "support/public_types.h"

namespace mind::nn {

using support::fail;
using support::is_floating;
using support::printed;

inline void require_positive(const char* module, const char* name, int64_t value) {
  if (value < 1) fail<ShapeError>("{}: {} must be at least 1, not {}", module, name, value);
}

inline void require_multiple(const char* module, const char* name, int64_t value, const char* of, int64_t divisor) {
  require_positive(module, of, divisor);
  if (value % divisor != 0) fail<ShapeError>("{}: {}, {}, is no multiple of {}, {}", module, name, value, of, divisor);
}

inline void require_probability(const char* module, const char* name, double value) {
  if (!(value >= 0 && value <= 1)) fail<Error>("{}: {} must be from 0 to 1, not {}", module, name, value);
}

}  // namespace mind::nn
