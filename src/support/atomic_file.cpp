#include "support/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <tuple>

#include "mind/error.h"
#include "support/format.h"

namespace mind::support {

namespace fs = std::filesystem;

namespace {

std::string path_of(const Descriptor& file) { return text("/proc/self/fd/{}", file.number()); }

}  // namespace

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)), target_(follow_links()) {
  struct stat old = {};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  // A rename would happily replace a device, or a file that is read-only.
  if (replaces && !S_ISREG(old.st_mode)) fail("it is not a regular file");
  if (replaces) check(faccessat(AT_FDCWD, target_.c_str(), W_OK, AT_EACCESS) == 0);

  create(replaces ? 0600 : 0666);
  if (!replaces) return;
  // As far as this user and this file system allow.
  if (fchown(file_->number(), old.st_uid, old.st_gid) != 0) std::ignore = fchown(file_->number(), -1, old.st_gid);
  fchmod(file_->number(), old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::append(std::string_view bytes) {
  check(file_->write_all(bytes));
  size_ += bytes.size();
}

void AtomicFile::overwrite(uint64_t offset, std::string_view bytes) {
  check(lseek(file_->number(), static_cast<off_t>(offset), SEEK_SET) >= 0);
  check(file_->write_all(bytes));
  check(lseek(file_->number(), 0, SEEK_END) >= 0);
}

void AtomicFile::commit() {
  check(fsync(file_->number()) == 0);
  if (temporary_.empty()) {
    name_by([&](const char* name) {
      return linkat(AT_FDCWD, path_of(*file_).c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  check(std::rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
  // Makes the new name durable too, where a folder can be synchronised.
  const Descriptor folder(open((target_.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.number() >= 0) fsync(folder.number());
}

/// Without a name where that is possible, so that a process which is killed leaves nothing behind.
void AtomicFile::create(unsigned mode) {
#ifdef O_TMPFILE
  file_.emplace(open((target_.parent_path() / ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode));
  if (file_->number() >= 0 && access(path_of(*file_).c_str(), F_OK) == 0) return;
#endif
  name_by([&](const char* name) {
    return file_.emplace(open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)).number() >= 0;
  });
}

void AtomicFile::name_by(const std::function<bool(const char*)>& claim) {
  static std::atomic<uint64_t> serial = 0;
  while (temporary_.empty()) {
    const fs::path name = target_.parent_path() / text(".mind-{}-{}.tmp", getpid(), serial++);
    if (claim(name.c_str())) temporary_ = name;
    check(!temporary_.empty() || errno == EEXIST);
  }
}

void AtomicFile::fail(const char* cause) const { support::fail<Error>("cannot write {}: {}", path_.native(), cause); }

void AtomicFile::check(bool succeeded) const {
  if (!succeeded) fail(std::strerror(errno));
}

/// The last link may name a file that doesn't exist yet.
fs::path AtomicFile::follow_links() const {
  constexpr int most_links = 40;
  fs::path path = path_;
  for (int links = 0; links < most_links; ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / next;
  }
  fail(std::strerror(ELOOP));
}

void replace_file(const std::filesystem::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.append(contents);
  file.commit();
}

}  // namespace mind::support
