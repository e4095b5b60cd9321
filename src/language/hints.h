// What to suggest for a call whose shapes don't fit. It tries the operation on other shapes, and so knows no rule.
#pragma once

#include "language/operation.h"

namespace mind::language {

struct Repair {
  size_t place;
  /// With which the call would fit.
  std::string type;
};

/// Tries the arguments in the order of `suspects`.
std::optional<Repair> find_repair(const Operation& operation, std::vector<Value> arguments,
                                  const std::vector<size_t>& suspects);

}  // namespace mind::language
