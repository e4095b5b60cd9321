#include "idx.h"

#include <mind/error.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <string>

namespace {

[[noreturn]] void damaged(const std::filesystem::path& path, const std::string& reason) {
  throw mind::FormatError(path.string() + " is damaged: " + reason);
}

std::vector<uint8_t> decompress(const std::filesystem::path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw mind::Error("cannot open " + path.string() + ": " + std::strerror(errno));

  std::vector<uint8_t> bytes;
  std::array<uint8_t, 1 << 16> chunk;
  for (int count = 0; (count = gzread(file.get(), chunk.data(), chunk.size())) > 0;) {
    bytes.insert(bytes.end(), chunk.begin(), chunk.begin() + count);
  }
  int status = Z_OK;
  const std::string message = gzerror(file.get(), &status);
  if (status != Z_OK) throw mind::FormatError("cannot read " + message);  // zlib's message begins with the path.
  return bytes;
}

int64_t big_endian(const uint8_t* bytes) { return int64_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3]; }

}  // namespace

// The header is two zeros, the element type, the rank, and 32 bits for each extent.
ByteArray read_idx(const std::filesystem::path& path) {
  constexpr uint8_t unsigned_byte = 8;
  std::vector<uint8_t> bytes = decompress(path);
  if (bytes.size() < 4 || big_endian(bytes.data()) >> 8 != unsigned_byte) damaged(path, "it is no IDX file of bytes");
  const size_t header_size = 4 + 4 * size_t{bytes[3]};
  if (bytes.size() < header_size) damaged(path, "its header is cut short");

  std::vector<int64_t> shape;
  double count = 1;  // An integer could wrap around to the right size.
  for (size_t offset = 4; offset < header_size; offset += 4) {
    shape.push_back(big_endian(&bytes[offset]));
    count *= static_cast<double>(shape.back());
  }
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(header_size));
  if (count != static_cast<double>(bytes.size())) damaged(path, "its size doesn't match its header");
  return {std::move(shape), std::move(bytes)};
}
