// ONNX files. These need the component mind::onnx.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "mind/program.h"

namespace mind {

struct LoadOnnxOptions {
  /// In place of the initializers of these names. Each must have its initializer's shape, and is converted to its type.
  std::map<std::string, Tensor> weights = {};
  /// Makes the weights that hold floats parameters.
  bool trainable = false;
  /// As in ProgramOptions.
  std::map<std::string, int64_t> bounds = {};
};

/// Puts the weights on the default device. Throws FormatError for a model that is damaged, or that has operators or
/// types that MIND lacks, all of which the message lists.
[[nodiscard]] TensorProgram load_onnx(const std::filesystem::path& path, const LoadOnnxOptions& options = {});

struct SaveOnnxOptions {
  /// Puts the weights into a second file, PATH.data. A model of over 2 GB has one anyway.
  bool external_data = false;
};

/// Writes the program for inference, in opset 20, with its weights as they are now. Dynamic axes stay dynamic, and need
/// no bounds. Throws TraceError for a function that assigns, calls a Kernel, or cannot be traced with symbolic axes.
void save_onnx(const std::filesystem::path& path, const TensorProgram& program, const SaveOnnxOptions& options = {});

/// A file that holds one TensorProto, as ONNX's test data does.
[[nodiscard]] Tensor load_onnx_tensor(const std::filesystem::path& path);

}  // namespace mind
