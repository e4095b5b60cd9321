#include "support/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

#include "support/file.h"
#include "support/format.h"

namespace mind::support {
namespace {

constexpr int format_version = 1;
constexpr std::string_view signature = "MIND cache";
constexpr size_t key_digits = 32;
constexpr std::string_view draft_suffix = ".XXXXXX";
/// A read notes the time of use only if that is older, so most reads write nothing. An older draft has been abandoned.
constexpr time_t stale_seconds = 3600;
/// The folder is measured about once for each such part of its limit that is written, and cut to three quarters.
constexpr uint64_t trims_per_limit = 32;
constexpr uint64_t block_bytes = 4096;
constexpr uint64_t most_entry_bytes = 1 << 28;

uint64_t in_whole_blocks(uint64_t bytes) { return (bytes / block_bytes + 1) * block_bytes; }
bool is_stale(const struct stat& status) { return std::time(nullptr) - status.st_mtime > stale_seconds; }

/// An entry's first line. It holds the key so that an entry is worthless under another's name.
std::string header(const Digest& key, std::string_view value) {
  return text("{} {} {} {}\n", signature, format_version, key.hex(), digest(value).hex());
}

bool is_private_file(const struct stat& status) {
  return S_ISREG(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void make_private_directories(const std::filesystem::path& folder) {
  std::filesystem::path prefix;
  for (const std::filesystem::path& part : folder) mkdir((prefix /= part).c_str(), 0700);
}

struct EntryFile {
  std::pair<time_t, long> used;
  uint64_t bytes;
  std::filesystem::path path;
};

/// Only files that are named as ours and begin as ours, since the folder may be one that holds other things.
bool is_cache_file(const std::filesystem::path& path, const struct stat& status) {
  const std::string name = path.filename();
  if (!S_ISREG(status.st_mode) || std::min(name.find_first_not_of("0123456789abcdef"), name.size()) != key_digits) {
    return false;
  }
  const bool is_draft = name.size() == key_digits + draft_suffix.size() && name[key_digits] == '.';
  if (name.size() != key_digits && !(is_draft && is_stale(status))) return false;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  char start[signature.size()];
  const ssize_t count = ::read(file.number(), start, sizeof start);
  return count >= 0 && signature.starts_with(std::string_view(start, count));
}

std::vector<EntryFile> entry_files(const std::filesystem::path& folder) {
  std::vector<EntryFile> files;
  std::error_code error;
  for (std::filesystem::directory_iterator next(folder, error), end; !error && next != end; next.increment(error)) {
    struct stat status;
    if (lstat(next->path().c_str(), &status) != 0 || !is_cache_file(next->path(), status)) continue;
    files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, in_whole_blocks(status.st_size), next->path()});
  }
  return files;
}

}  // namespace

std::optional<std::string> DiskCache::read(const Digest& key) const {
  if (folder.empty()) return std::nullopt;
  // Without O_NONBLOCK, a pipe in the entry's place would hang us.
  const Descriptor file(open((folder / key.hex()).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status;
  if (fstat(file.number(), &status) != 0 || !is_private_file(status)) return std::nullopt;
  if (static_cast<uint64_t>(status.st_size) > most_entry_bytes + block_bytes) return std::nullopt;
  const std::string entry = file.read_all().value_or("");
  std::string value = entry.substr(entry.find('\n') + 1);
  if (!entry.starts_with(header(key, value))) return std::nullopt;
  if (is_stale(status)) futimens(file.number(), nullptr);
  return value;
}

void DiskCache::write(const Digest& key, std::string_view value) const {
  if (folder.empty() || value.size() >= std::min(most_bytes, most_entry_bytes)) return;
  make_private_directories(folder);
  // The key is as good as a random number, so processes share this chore without keeping a count.
  if (key.low % (most_bytes / trims_per_limit + 1) < in_whole_blocks(value.size())) trim(most_bytes / 4 * 3);
  const std::filesystem::path path = folder / key.hex();
  std::string draft = path.native() + std::string(draft_suffix);
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (file.number() < 0) return;
  // No fsync: the checksum catches what a crash leaves behind.
  const bool written = file.write_all(header(key, value)) && file.write_all(value);
  if (!written || std::rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
}

void DiskCache::trim(uint64_t kept_bytes) const {
  std::vector<EntryFile> files = entry_files(folder);
  std::ranges::sort(files, std::greater(), &EntryFile::used);
  uint64_t total = 0;
  for (const EntryFile& file : files) {
    total += file.bytes;
    if (total > kept_bytes) unlink(file.path.c_str());
  }
}

}  // namespace mind::support
