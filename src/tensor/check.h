// Checks of users' arguments. Each error names the operation and the shapes.
#pragma once

#include <string>
#include <vector>

#include "support/format.h"
#include "tensor/access.h"

namespace mind::detail {

using support::fail;

/// Leaves index arithmetic room for padding and tiles.
inline constexpr int64_t most_elements = int64_t{1} << 56;

std::string shape_text(const UOp& x);

/// Counts a negative axis from the end. A scalar has the axes 0 and -1, as in PyTorch.
int checked_axis(const char* operation, const UOp& x, int axis);
/// Likewise, and in the order given. None may repeat.
std::vector<int> checked_axes(const char* operation, const UOp& x, const Axes& axes);
/// No extent may be negative, nor the size overflow.
UOps checked_shape(const char* operation, const Shape& shape);
void check_size(const char* operation, const UOps& shape);
/// Works out an extent of -1, and checks that the shape has this many elements. `source` describes them.
UOps fitted_shape(const char* operation, const Shape& shape, const UOp& elements, const std::string& source);
/// A constant brought within [-limit, limit], so that arithmetic on it cannot overflow. A symbolic extent stays.
UOp clamped(const UOp& position, int64_t limit);
UOps broadcast_shape(const char* operation, const UOps& a, const UOps& b);

void check_dtype(const char* operation, DType dtype);
/// False for an integer outside the range of an integer type.
bool holds(DType dtype, Scalar number);
/// For operations whose result would not merely wrap if the number did.
void require_holds(const char* operation, DType dtype, Scalar number);
/// A number to fill elements with. As in PyTorch, -1 may stand for the greatest of an unsigned type, and so on down.
UOp checked_fill(const char* operation, Scalar value, DType dtype, device::Device& device);
void require_float(const char* operation, const UOp& x);
void require_same_dtype(const char* operation, const UOp& a, const UOp& b);

}  // namespace mind::detail
