// The operators of each file of this folder.
#pragma once

#include "onnx/operator.h"

namespace mind::onnx {

Operators control_operators();
Operators elementwise_operators();
Operators indexing_operators();
Operators layer_operators();
Operators reduction_operators();
Operators shape_operators();

}  // namespace mind::onnx
