// What the operations that rearrange elements share, with each other and with those that are built on them.
#pragma once

#include "tensor/access.h"
#include "uop/build.h"

namespace mind::detail {

/// As `checked_axis`, but a scalar has none.
int real_axis(const char* operation, const UOp& x, int axis);
/// Where one more axis is to go. A negative one counts from the end of the result.
int new_axis(const char* operation, const UOp& x, int axis);

/// The narrower of i32 and i64 that holds positions up to `extent`, with room to add a few of them.
inline DType position_type(const UOp& extent) { return extent.bounds().max < (1 << 28) ? i32 : i64; }

/// An extent as a scalar of the graph. One that is not symbolic compiles nothing new when it changes.
inline UOp extent_scalar(const UOp& extent, DType dtype, device::Device& device) {
  const std::optional<int64_t> value = uop::integer_of(extent);
  return value ? number(*value, dtype, device) : uop::cast(extent, dtype);
}

/// Concatenates any number of parts, which are trusted to fit.
UOp joined(UOps parts, int axis);

enum class Repeat : uint8_t { whole, elements };
/// Makes `axis` so many times longer, with copies of the whole of it or of each element in turn.
UOp repeated(const char* operation, const UOp& x, int axis, const UOp& times, Repeat what);

/// Drops two distinct axes, and appends their diagonal.
UOp diagonal_of(const UOp& x, int64_t offset, int first, int second);

}  // namespace mind::detail
