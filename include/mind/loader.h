// A model from a file, whatever its format. This needs the component mind::loader.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "mind/program.h"

namespace mind {

struct LoadProgramOptions {
  /// In place of the model's own weights of these names.
  std::map<std::string, Tensor> weights = {};
  /// As in ProgramOptions.
  std::map<std::string, int64_t> bounds = {};
  /// Of a `.mind` file, as in SourceOptions.
  std::string function = {};
};

/// The extension, in any case, picks the reader: `.onnx` is `load_onnx`, and `.mind` is `load_source`. Throws
/// FormatError for any other.
[[nodiscard]] TensorProgram load_program(const std::filesystem::path& path, const LoadProgramOptions& options = {});

}  // namespace mind
