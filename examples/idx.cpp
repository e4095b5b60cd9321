#include "idx.h"

#include <mind/error.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <string>

namespace {

[[noreturn]] void damaged(const std::filesystem::path& path, const std::string& reason) {
  throw mind::FormatError(path.string() + " is damaged: " + reason);
}

/// Fewer than `count` if the file ends. Memory grows with what comes, since the header may lie.
std::vector<uint8_t> decompress(gzFile file, size_t count) {
  std::vector<uint8_t> bytes;
  std::array<uint8_t, 1 << 16> chunk;
  for (int got = 0; (got = gzread(file, chunk.data(), std::min(chunk.size(), count - bytes.size()))) > 0;) {
    bytes.insert(bytes.end(), chunk.begin(), chunk.begin() + got);
  }
  int status = Z_OK;
  const std::string message = gzerror(file, &status);
  if (status != Z_OK) throw mind::FormatError("cannot read " + message);  // zlib's message begins with the path.
  return bytes;
}

int64_t big_endian(const uint8_t* bytes) { return int64_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3]; }

/// The header is two zeros, the element type, the rank, and 32 bits for each extent.
std::vector<int64_t> read_shape(gzFile file, const std::filesystem::path& path) {
  constexpr uint8_t unsigned_byte = 8, most_axes = 16;
  const std::vector<uint8_t> start = decompress(file, 4);
  if (start.size() < 4 || big_endian(start.data()) >> 8 != unsigned_byte) damaged(path, "it is no IDX file of bytes");
  if (start[3] > most_axes) damaged(path, "it has more than " + std::to_string(most_axes) + " axes");
  std::vector<int64_t> shape;
  while (shape.size() < start[3]) {
    const std::vector<uint8_t> extent = decompress(file, 4);
    if (extent.size() < 4) damaged(path, "its header is cut short");
    shape.push_back(big_endian(extent.data()));
  }
  return shape;
}

}  // namespace

ByteArray read_idx(const std::filesystem::path& path) {
  constexpr int64_t most_bytes = int64_t{1} << 33;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw mind::Error("cannot open " + path.string() + ": " + std::strerror(errno));

  std::vector<int64_t> shape = read_shape(file.get(), path);
  double count = 1;  // An integer could wrap around to the right size.
  for (const int64_t extent : shape) count *= static_cast<double>(extent);
  if (count > most_bytes) damaged(path, "its header claims more than " + std::to_string(most_bytes) + " bytes");
  // One more, to see the file end.
  std::vector<uint8_t> bytes = decompress(file.get(), static_cast<size_t>(count) + 1);
  if (count != static_cast<double>(bytes.size())) damaged(path, "its size doesn't match its header");
  return {std::move(shape), std::move(bytes)};
}
