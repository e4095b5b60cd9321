// Tensors in files.
//
// Loading gives tensors on the runtime's default device. A file that is damaged throws FormatError, and one that cannot
// be opened or written throws Error. Saving is atomic: the path holds all of the old file or all of the new.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>

#include "mind/tensor.h"

namespace mind {

/// `path` is a file, the index of a sharded model (NAME.json), or a model's folder. On the CPU the file is mapped and
/// not copied, so while its tensors live it may be replaced or removed, but not rewritten in place.
[[nodiscard]] std::map<std::string, Tensor> load_safetensors(const std::filesystem::path& path);
/// Reads no tensor. A sharded model's is that of all its shards.
[[nodiscard]] std::map<std::string, std::string> load_safetensors_metadata(const std::filesystem::path& path);

struct SafetensorsOptions {
  std::map<std::string, std::string> metadata = {};
  /// For a sharded model. A tensor that is larger gets a shard of its own. 0 is no limit.
  size_t max_shard_bytes = 0;
};
/// A path that ends in .json is written as an index, with its shards beside it.
void save_safetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                      const SafetensorsOptions& options = {});

[[nodiscard]] Tensor load_npy(const std::filesystem::path& path);
/// NumPy has no bf16 or 8-bit floats: those throw DTypeError.
void save_npy(const std::filesystem::path& path, const Tensor& tensor);

[[nodiscard]] std::map<std::string, Tensor> load_npz(const std::filesystem::path& path);

struct NpzOptions {
  bool compressed = false;
};
void save_npz(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
              const NpzOptions& options = {});

}  // namespace mind
