// The files that the command line names.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "arguments.h"
#include "mind/program.h"

namespace mindc {

using Tensors = std::map<std::string, mind::Tensor>;

/// In any case.
bool has_extension(const std::filesystem::path& path, const char* extension);
/// By its extension.
bool holds_named_tensors(const std::filesystem::path& path);
Tensors load_named_tensors(const std::filesystem::path& path);
/// Those of `--weights`.
Tensors load_weights(const Arguments& arguments);

/// Each of `options` is a file of named tensors, or NAME=FILE. Both the name and the path may hold `=`.
Tensors load_inputs(const std::vector<std::string>& options, const mind::TensorProgram& program);
/// Adds those of `--set`.
Tensors with_settings(Tensors inputs, const Arguments& arguments, const mind::TensorProgram& program);

/// These throw now what writing would throw after the work. They leave nothing behind.
void require_new_file(const std::filesystem::path& path, const std::vector<std::string>& sources);
void require_writable_folder(const std::filesystem::path& path);
void require_format_for_outputs(const std::filesystem::path& path, const mind::TensorProgram& program);

/// As .npy or .npz if the path ends so, and else as safetensors.
void save_outputs(const std::filesystem::path& path, const Tensors& outputs);

}  // namespace mindc
