// The text of a tokenizer.json, within limits that keep its tree from filling memory.
#pragma once

#include <filesystem>
#include <string>

namespace mind::tokenizer {

/// Throws FormatError if it is too long, has too many values or nests too deep, and Error if it can't be read.
std::string read_json_text(const std::filesystem::path& path);

}  // namespace mind::tokenizer
