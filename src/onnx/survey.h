// What is checked of a whole file before any of it is used.
#pragma once

#include <schema.pb.h>

#include <string>
#include <vector>

#include "mind/program.h"

namespace mind::onnx {

using Opsets = google::protobuf::RepeatedPtrField<proto::Opset>;

/// 0 if the standard operators are not imported.
int standard_opset(const Opsets& opsets);

/// Null if the node calls none of the model's functions.
const proto::Function* function_of(const proto::Model& file, const proto::Node& node);

/// Throws one FormatError that lists every operator and type that MIND lacks.
void require_support(const proto::Model& file);

/// Of an input or output that `require_support` has passed. Axes with no name of their own get one if it is an input.
TensorSpec spec_of(const proto::ValueInfo& value, bool is_input);

}  // namespace mind::onnx
