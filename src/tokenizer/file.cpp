#include "tokenizer/file.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "mind/error.h"
#include "support/format.h"

namespace mind::tokenizer {
namespace {

constexpr size_t most_file_bytes = 1 << 28;
constexpr int most_values = 1 << 23, most_levels = 64;

void check_length(uintmax_t bytes) {
  if (bytes > most_file_bytes) support::fail<FormatError>("it is longer than {} bytes", most_file_bytes);
}

/// Up to its first fault, where the parser stops, any text is cut into strings and the rest as the parser would cut it.
void check_structure(std::string_view text) {
  int values = 1, level = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char next = text[i];
    if (next == '\\') ++i;
    if (next == '"') in_string = !in_string;
    if (in_string) continue;
    const bool opens = next == '[' || next == '{';
    level += opens ? 1 : next == ']' || next == '}' ? -1 : 0;
    values += opens || next == ',' ? 1 : 0;
    if (level > most_levels) support::fail<FormatError>("it is nested more than {} deep", most_levels);
    if (values > most_values) support::fail<FormatError>("it has more than {} values", most_values);
  }
}

}  // namespace

std::string read_json_text(const std::filesystem::path& path) {
  // A pipe has no size until it ends.
  std::error_code unknown;
  const uintmax_t size = std::filesystem::file_size(path, unknown);
  if (!unknown) check_length(size);
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 16 << 10> chunk;
  while (file.read(chunk.data(), chunk.size()).gcount() > 0) {
    check_length(text.size() + file.gcount());
    text.append(chunk.data(), file.gcount());
  }
  if (!file.eof()) support::fail<Error>("cannot read {}: {}", path.native(), std::strerror(errno));
  check_structure(text);
  return text;
}

}  // namespace mind::tokenizer
