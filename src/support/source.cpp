#include "support/source.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "mind/error.h"
#include "support/file.h"

namespace mind::support {

void Source::fail_with(const std::string& cause) const { support::fail<FormatError>("{}: {}", name, cause); }

std::string_view Source::range(uint64_t offset, uint64_t size, std::string_view what) const {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    fail("truncated or damaged: {} needs {} bytes at offset {}, and there are {} in all", what, size, offset,
         bytes.size());
  }
  return bytes.substr(offset, size);
}

void Source::reject_pytorch_checkpoint() const {
  const bool zipped = bytes.starts_with("PK\x03\x04") && bytes.substr(0, 512).find("/data.pkl") != bytes.npos;
  if (zipped || bytes.starts_with("\x80\x02\x8a\x0a")) {
    fail("it is a pickled PyTorch checkpoint, which is never loaded, as that runs code; get the model as safetensors");
  }
}

void Source::reject_other_formats() const {
  if (bytes.empty()) fail("it is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    fail("it is a Git LFS pointer, not the file itself; run `git lfs pull`");
  }
  reject_pytorch_checkpoint();
  if (bytes.starts_with("PK\x03\x04")) fail("it is a zip archive, such as an .npz file, which load_npz reads");
  if (bytes.starts_with("\x93NUMPY")) fail("it is an .npy file, which load_npy reads");
  if (bytes.starts_with("GGUF")) fail("it is a GGUF file, which MIND doesn't read");
  if (bytes.starts_with("<!") || bytes.starts_with("<html")) fail("it is a web page; did the download fail?");
}

Source map_file(const std::filesystem::path& path) {
  const auto fail = [&](const char* cause) { support::fail<Error>("cannot read {}: {}", path.native(), cause); };
  // Opening a pipe would otherwise wait for a writer.
  const support::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (file.number() < 0 || fstat(file.number(), &status) != 0) fail(std::strerror(errno));
  if (!S_ISREG(status.st_mode)) fail("it is not a regular file");
  const size_t size = status.st_size;
  if (size == 0) return {path.native(), {}, nullptr};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED) fail(std::strerror(errno));
  std::shared_ptr<void> mapping(start, [size](void* unused) { munmap(unused, size); });
  return {path.native(), {static_cast<const char*>(start), size}, std::move(mapping)};
}

std::string quote(std::string_view text) {
  constexpr size_t longest = 200;
  std::string shown = "'";
  for (const char letter : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(letter);
    shown += byte < ' ' || byte > '~' ? support::text("\\x{:02x}", byte) : std::string(1, letter);
  }
  return shown + (text.size() > longest ? "'..." : "'");
}

}  // namespace mind::support
