#include "support/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind::support {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::optional<std::string> Descriptor::read_all() const {
  if (number_ < 0) return std::nullopt;
  std::string bytes;
  char chunk[16 << 10];
  while (const ssize_t count = read(number_, chunk, sizeof chunk)) {
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) bytes.append(chunk, count);
  }
  return bytes;
}

bool Descriptor::write_all(std::string_view bytes) const {
  if (number_ < 0) return false;
  while (!bytes.empty()) {
    const ssize_t count = write(number_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

std::optional<std::string> read_file(const std::filesystem::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)).read_all();
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file.write_all(bytes)) fail<Error>("cannot write {}: {}", path.native(), std::strerror(errno));
}

std::string file_identity(const std::filesystem::path& path) {
  std::error_code ignored;
  return text("{} {} {}", std::filesystem::canonical(path, ignored).native(), std::filesystem::file_size(path, ignored),
              std::filesystem::last_write_time(path, ignored).time_since_epoch().count());
}

std::filesystem::path make_temporary_directory() {
  const std::string parents[] = {environment("TMPDIR").value_or("/tmp"), "/tmp", "/var/tmp", "/dev/shm"};
  for (const std::string& parent : parents) {
    std::string name = parent + "/mind-XXXXXX";
    if (mkdtemp(name.data()) != nullptr) return std::filesystem::absolute(name);
  }
  fail<Error>("cannot make a temporary folder: {}; set TMPDIR to a writable one", std::strerror(errno));
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace mind::support
