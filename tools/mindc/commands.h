#pragma once

#include "arguments.h"

namespace mindc {

/// Prints its results to stdout, and throws for an error.
void execute(const Arguments& arguments);

}  // namespace mindc
