// The small files of a model's folder: text, and settings in JSON.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

/// For a file of settings, a chat template or a list of names.
inline constexpr size_t most_setting_bytes = 1 << 25;

/// Throws FormatError if it is longer than that.
std::string read_file(const std::filesystem::path& path, size_t most_bytes = SIZE_MAX);
void write_file(const std::filesystem::path& path, const std::string& text);

/// A value in a JSON file. Reading one that is wrong, or absent without a fallback, is a FormatError that says where.
class Config {
 public:
  explicit Config(const std::filesystem::path& path);
  /// Absent if the file is.
  static Config if_present(const std::filesystem::path& path);

  /// False if it is absent or null.
  explicit operator bool() const;
  Config operator[](const std::string& key) const;
  /// A list's items; else the value itself, if there is one.
  std::vector<Config> items() const;

  int64_t integer(int64_t least, int64_t most) const;
  /// Positive, and small enough for an extent.
  int64_t size(std::optional<int64_t> fallback = {}) const;
  double number(std::optional<double> fallback = {}) const;
  bool flag(bool fallback) const;
  std::string text(const std::optional<std::string>& fallback = {}) const;

  /// Throws unless it is absent, or this JSON.
  void require(const std::string& supported) const;
  /// `complaint` continues a sentence about this value.
  [[noreturn]] void refuse(const std::string& complaint) const;

 private:
  Config(std::shared_ptr<const nlohmann::json> value, std::filesystem::path path, std::string name);
  template <class T>
  T get(bool fits, const char* kind, const std::optional<T>& fallback) const;

  std::shared_ptr<const nlohmann::json> value_;
  std::filesystem::path path_;
  std::string name_;
};
