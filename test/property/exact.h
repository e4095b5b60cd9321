// Operations that round nothing, or round once, on values at the edges of their types. Every device gives their bits.
#pragma once

#include "property/program.h"

namespace mind::property {

/// Integer or bool arithmetic and comparisons; for a float, its comparisons, extremes and order. Then casts to each
/// type but f64. They are the same in any runtime.
Tensors exact_operations(DType dtype);

}  // namespace mind::property
