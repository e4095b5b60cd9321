// Sliding windows over the last axes of a tensor, as convolution and pooling take them.
#pragma once

#include "tensor/access.h"

namespace mind::detail {

/// How windows move along one spatial axis.
struct Slide {
  int64_t size, stride, padding, dilation;
  /// More padding, at the end alone. If it is negative, less.
  int64_t overhang = 0;

  int64_t span() const { return (size - 1) * dilation + 1; }
};

/// Of a convolution's or a pool's Composite: two numbers of its own, and then the fields of each slide.
std::vector<int64_t> window_attributes(int64_t first, int64_t second, const std::vector<Slide>& slides);

/// One number for all of `count` axes, or one for each. None may be below `least`.
std::vector<int64_t> per_axis(const char* operation, const char* option, const Axes& given, size_t count, int least);

/// Throws unless a window fits into each padded axis, and their number is within reason.
void check_windows(const char* operation, const UOps& shape, const std::vector<Slide>& slides);

/// [..., spatial...] to [..., positions..., window...], padded with `fill`.
UOp windows(UOp x, const std::vector<Slide>& slides, const UOp& fill);

/// As adaptive pooling makes `sizes` of the last axes, in f32 or wider. It is defined beside that.
UOp adaptive_average(const char* operation, const UOp& x, const UOps& sizes);

/// Puts `step - 1` zeros between neighbours.
UOp dilate(const UOp& x, int axis, int64_t step);

}  // namespace mind::detail
