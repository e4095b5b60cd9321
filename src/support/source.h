// Bytes that are being loaded, none of which can be trusted.
#pragma once

#include <bit>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "support/format.h"

namespace mind::support {

static_assert(std::endian::native == std::endian::little, "files are little-endian, and are used as they are");

/// A file, or a part of one.
struct Source {
  /// For messages: a path, and where in that file.
  std::string name;
  std::string_view bytes;
  std::shared_ptr<const void> owner;

  /// Throws FormatError.
  template <class... Arguments>
  [[noreturn]] void fail(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) const {
    fail_with(format_arguments(pattern, fmt::make_format_args(arguments...)));
  }
  [[noreturn]] void fail_with(const std::string& cause) const;

  /// Fails, naming `what`, if the range is not all there.
  std::string_view range(uint64_t offset, uint64_t size, std::string_view what) const;

  template <class Integer>
  Integer number(uint64_t offset, std::string_view what) const {
    Integer value = 0;
    range(offset, sizeof value, what).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  /// Fails if it is recognisably another kind of file, which is then the more useful thing to say.
  void reject_other_formats() const;
  void reject_pytorch_checkpoint() const;
};

/// Throws Error if it cannot be opened.
Source map_file(const std::filesystem::path& path);

/// A string from a file, made short and printable for a message.
std::string quote(std::string_view text);

template <class Integer>
void append_number(std::string& bytes, Integer value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace mind::support
