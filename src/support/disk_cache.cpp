#include "support/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "support/file.h"
#include "support/format.h"

namespace mind::support {
namespace {

constexpr int format_version = 1;

/// An entry's first line. It holds the key so that an entry is worthless under another's name.
std::string header(const Digest& key, std::string_view value) {
  return text("MIND cache {} {} {}\n", format_version, key.hex(), digest(value).hex());
}

bool is_private_file(const Descriptor& file) {
  struct stat status;
  return fstat(file.number(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void make_private_directories(const std::filesystem::path& folder) {
  std::filesystem::path prefix;
  for (const std::filesystem::path& part : folder) mkdir((prefix /= part).c_str(), 0700);
}

}  // namespace

std::optional<std::string> read_cache_entry(const std::filesystem::path& folder, const Digest& key) {
  if (folder.empty()) return std::nullopt;
  // Without O_NONBLOCK, a pipe in the entry's place would hang us.
  const Descriptor file(open((folder / key.hex()).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!is_private_file(file)) return std::nullopt;
  const std::string entry = file.read_all().value_or("");
  std::string value = entry.substr(entry.find('\n') + 1);
  if (!entry.starts_with(header(key, value))) return std::nullopt;
  return value;
}

void write_cache_entry(const std::filesystem::path& folder, const Digest& key, std::string_view value) {
  if (folder.empty()) return;
  make_private_directories(folder);
  const std::filesystem::path path = folder / key.hex();
  std::string draft = path.native() + ".XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (file.number() < 0) return;
  // No fsync: the checksum catches what a crash leaves behind.
  const bool written = file.write_all(header(key, value)) && file.write_all(value);
  if (!written || std::rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
}

}  // namespace mind::support
