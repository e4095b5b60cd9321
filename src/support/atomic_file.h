// Replacing a file in one step.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "support/file.h"

namespace mind::support {

/// Writes beside `path`, or beside the file that it links to, and changes nothing there until `commit`. Whoever has the
/// old file open or mapped keeps it. Each function throws Error, naming the path.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void append(std::string_view bytes);
  /// Replaces bytes that were appended.
  void overwrite(uint64_t offset, std::string_view bytes);
  uint64_t size() const { return size_; }
  void commit();

 private:
  void create(unsigned mode);
  /// Offers temporary names until `claim` takes one, or fails for another cause than EEXIST.
  void name_by(const std::function<bool(const char*)>& claim);
  [[noreturn]] void fail(const char* cause) const;
  void check(bool succeeded) const;
  std::filesystem::path follow_links() const;

  std::filesystem::path path_, target_, temporary_;
  std::optional<Descriptor> file_;
  uint64_t size_ = 0;
};

/// The same, for contents that are all at hand.
void replace_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace mind::support
