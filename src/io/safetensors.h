// The two kinds of file of the safetensors format: one that holds tensors, and the index of several such shards.
#pragma once

#include "io/array.h"
#include "support/atomic_file.h"

namespace mind::io {

using Strings = std::map<std::string, std::string>;

struct Safetensors {
  /// Not yet checked by `check_data`, which may read them.
  std::map<std::string, Array> arrays;
  Strings metadata;
};

Safetensors read_safetensors(const Source& file);
void write_safetensors(support::AtomicFile& file, const Tensors& tensors, const Strings& metadata);

/// The name of the shard that holds each tensor.
Strings read_index(const Source& file);
void write_index(support::AtomicFile& file, const Strings& shard_of, uint64_t total_bytes);

/// Whether JSON can hold it.
bool is_utf8(const std::string& text);

}  // namespace mind::io
