// What `load` and `save` do. The caller has made sure that they are allowed.
#pragma once

#include "language/syntax.h"

namespace mind::language {

Tensor load_for(const Call& load);

/// The tensors for one file go into it together.
void save_all(const std::vector<std::pair<const Call*, Tensor>>& savings);

}  // namespace mind::language
