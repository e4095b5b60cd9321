// The regular expressions of a tokenizer.json, run by PCRE2.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace mind::tokenizer {

/// All text is valid UTF-8.
class Regex {
 public:
  /// Takes Oniguruma's dialect, in which the files are written. Throws FormatError for a pattern that is wrong, or
  /// that uses a construct which PCRE2 would read differently.
  static Regex from_oniguruma(std::string_view pattern);
  static Regex literal(std::string_view text);

  /// From left to right, without overlap. Throws LimitError if the pattern backtracks without measure.
  std::vector<std::string_view> find_all(std::string_view text) const;

 private:
  class Search;
  Regex(std::string_view pattern, uint32_t options);

  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace mind::tokenizer
