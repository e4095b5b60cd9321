// The facts that a node derives from its sources when it is made.
#pragma once

#include "uop/uop.h"

namespace mind::uop {

Type infer_type(Op op, Type given, const UOps& sources, const Payload& payload);
/// A Tuple of extents, or null for rank 0.
UOp infer_shape(const Node& node);
Interval infer_bounds(const Node& node);
AxisSet infer_axes(const Node& node);

/// Every value of the type. That of u64, and of any float, is the range of i64 and says nothing.
Interval bounds_of(DType dtype);

}  // namespace mind::uop
