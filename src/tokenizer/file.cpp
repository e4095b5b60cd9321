#include "tokenizer/file.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "mind/error.h"
#include "support/format.h"
#include "support/json_shape.h"

namespace mind::tokenizer {
namespace {

constexpr support::JsonLimits file_limits{.bytes = 1 << 28, .levels = 64, .values = 1 << 23};

void check_length(uintmax_t bytes) {
  if (bytes > file_limits.bytes) support::fail<FormatError>("it is longer than {} bytes", file_limits.bytes);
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
  if (const auto excess = support::find_excess(text, file_limits)) throw FormatError(*excess);
  return text;
}

}  // namespace mind::tokenizer
