// What a Slice node asks for.
#pragma once

#include "onnx/operator.h"

namespace mind::onnx {

/// With a positive step, along an axis that may be reversed first. Bounds that are numbers, on an axis whose extent is
/// one, lie within it.
struct Cut {
  int axis;
  bool is_reversed;
  Dim start, stop;
  int64_t step;
};

std::vector<Cut> cuts_of(const Call& slice, const Shape& shape);

}  // namespace mind::onnx
