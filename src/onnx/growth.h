// What a file grows to as it is loaded. Functions, sparse tensors and external data can describe a model of any size.
#pragma once

#include <schema.pb.h>

#include <filesystem>

namespace mind::onnx {

/// Throws FormatError if the model would be too large or nest too deep. It builds nothing, and visits each node once.
void check_growth(const proto::Model& file, const std::filesystem::path& origin);

}  // namespace mind::onnx
