// The operators of each file of this folder.
#pragma once

#include "onnx/operator.h"

namespace mind::onnx {

Operators attention_operators();
Operators control_operators();
Operators convolution_operators();
Operators elementwise_operators();
Operators indexing_operators();
Operators layer_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators quantization_operators();
Operators random_operators();
Operators rearranging_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resizing_operators();
Operators sampling_operators();
Operators selection_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();

/// All of those.
std::vector<Operators> operator_tables();

}  // namespace mind::onnx
