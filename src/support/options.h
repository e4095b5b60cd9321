// Checks of numeric options.
#pragma once

#include <limits>

#include "mind/error.h"
#include "support/format.h"

namespace mind::support {

/// And at least 0.
inline void require_below(const char* owner, const char* name, double value,
                          double limit = std::numeric_limits<double>::infinity()) {
  if (!(value >= 0 && value < limit)) {
    fail<Error>("{}: {} must be at least 0 and below {}, not {}", owner, name, limit, value);
  }
}

}  // namespace mind::support
