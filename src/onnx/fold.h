// Arithmetic on shapes, done on the host and in terms of the dynamic axes.
#pragma once

#include "onnx/operator.h"

namespace mind::onnx {

/// Nothing unless the node's one output is certain for every extent. Bad nodes are left for their operators to refuse.
std::optional<Known> fold(const Call& call);

}  // namespace mind::onnx
