// Whole files, and temporary folders.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace mind::support {

/// Owns a file descriptor, which is negative if opening failed.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }
  /// Both fail on a file that isn't open, and leave the reason in errno.
  std::optional<std::string> read_all() const;
  [[nodiscard]] bool write_all(std::string_view bytes) const;

 private:
  int number_;
};

/// Nothing if it can't be read.
std::optional<std::string> read_file(const std::filesystem::path& path);
/// Throws Error.
void write_file(const std::filesystem::path& path, std::string_view bytes);
/// Changes when the file is replaced. It stands in for a tool's version, which only running the tool would tell.
std::string file_identity(const std::filesystem::path& path);

/// A new folder, private to the user, in TMPDIR or else one of the usual places. Throws Error.
std::filesystem::path make_temporary_directory();

/// Such a folder, removed with its contents at the end of a scope.
class TemporaryDirectory {
 public:
  TemporaryDirectory() = default;
  ~TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_ = make_temporary_directory();
};

}  // namespace mind::support
