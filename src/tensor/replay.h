// Running a recording on new arguments.
#pragma once

#include "tensor/trace.h"

namespace mind::detail {

/// Returns the results, and applies the assignments. If it throws, no tensor has changed.
Flat replay(const Recording& recording, const std::vector<Tensor>& arguments, std::vector<int64_t> symbols,
            const std::shared_ptr<exec::Context>& context);

}  // namespace mind::detail
