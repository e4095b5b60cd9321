// The IDX format, in which MNIST and its kin are published.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

struct ByteArray {
  std::vector<int64_t> shape;
  std::vector<uint8_t> values;
};

/// Reads a gzipped file of unsigned bytes. Throws FormatError if it is damaged, and Error if it can't be opened.
ByteArray read_idx(const std::filesystem::path& path);
