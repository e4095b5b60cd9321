// UTF-8, classes of characters, and normalisation.
#pragma once

#include <string>
#include <string_view>

namespace mind::tokenizer {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

struct Character {
  enum Status { valid, invalid, unfinished };

  char32_t code;
  /// In bytes. Unless it is valid: as many as could begin a character, and at least one.
  size_t size;
  Status status;
};

/// `text` is not empty.
Character first_character(std::string_view text);
/// `text` is valid, and not empty.
Character last_character(std::string_view text);
void append(std::string& text, char32_t code);

/// `\s` and `\w`, as Unicode defines them for regular expressions.
bool is_space(char32_t code);
bool is_word(char32_t code);

/// NFC, NFD, NFKC or NFKD.
struct NormalForm {
  bool composed, compatible;
};

/// `text` is valid.
std::string normalize(std::string_view text, NormalForm form);

}  // namespace mind::tokenizer
