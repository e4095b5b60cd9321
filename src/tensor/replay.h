// Running a recording on new arguments.
#pragma once

#include "tensor/trace.h"

namespace mind::detail {

/// Replaces the arguments in `flat` by the results, and applies the assignments. If it throws, no tensor has changed.
/// `given` holds the values of the symbols, and its other lists are room to work in.
void replay(const Recording& recording, Flat& flat, exec::Arguments& given,
            const std::shared_ptr<exec::Context>& context);

}  // namespace mind::detail
