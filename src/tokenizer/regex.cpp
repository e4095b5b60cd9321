#include "tokenizer/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <new>
#include <optional>
#include <string>

#include "mind/error.h"
#include "support/format.h"
#include "tokenizer/unicode.h"

namespace mind::tokenizer {
namespace {

using support::fail;

// The constructs that mean the same in both dialects, or are translated. Left out are anchors, `\w`, `\b`, scripts,
// nested classes, counts that a `+` or `?` follows, and caseless groups in which a ligature could match two letters.
constexpr std::string_view escapes = R"(\\[pP]\{[CLMNPSZ][a-z]?\}|\\[sdDfnrt]|\\[^\pL\pN]|)";
constexpr std::string_view within_class = R"((?!&&)[^\\[])";
constexpr std::string_view outside_class =
    R"(\\S|\[\^?+(?![\]:])|\{\d+(?:,\d*)?\}(?![+?])|[^\\[{(^$]|)"
    R"(\((?:\?[:=!>]|\?<[=!]|(?![?*]))|\(\?i:(?:(?!(?i:s[st]|f[fil]))['|a-zA-Z]|\[[a-zA-Z]+\])*\))";

constexpr size_t longest_pattern = 1 << 14;

void check_pattern_length(std::string_view pattern) {
  if (pattern.size() > longest_pattern) fail<FormatError>("a pattern is longer than {} bytes", longest_pattern);
}

/// PCRE2's `\s` also takes U+180E, which Unicode no longer counts as a space.
std::string translate(std::string_view construct, bool in_class) {
  const std::string spaces = R"(\t-\r\p{Z}\x85)";
  if (construct == R"(\s)") return in_class ? spaces : "[" + spaces + "]";
  if (construct == R"(\S)") return "[^" + spaces + "]";
  return std::string(construct);
}

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

PCRE2_SPTR units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

}  // namespace

/// What changes during matching, which threads can't share.
class Regex::Search {
 public:
  Search(const Regex& regex, std::string_view text) : code_(regex.code_.get()), text_(text) {
    if (!data_ || !context_) throw std::bad_alloc();
    // A sound pattern may step back over a whole run of spaces, so the limit grows with the text.
    pcre2_set_match_limit(context_.get(), std::min<uint64_t>(10'000'000 + 16 * text.size(), UINT32_MAX));
    // In KB. The interpreter keeps a frame for each step that it may take back, and by default up to 20 GB of them.
    pcre2_set_heap_limit(context_.get(), std::min<uint64_t>((64 << 10) + text.size(), UINT32_MAX));
  }

  std::optional<std::string_view> find(size_t start, uint32_t options = 0) {
    // Checking the text at each call would take quadratic time.
    const int status = pcre2_match(code_, units(text_), text_.size(), start, options | PCRE2_NO_UTF_CHECK, data_.get(),
                                   context_.get());
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) return find(start, options | PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
    if (status < 0) fail<LimitError>("encode: the tokenizer's pattern failed on this text: {}", describe(status));
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data_.get());
    return text_.substr(bounds[0], bounds[1] - bounds[0]);
  }

 private:
  template <class T>
  using Owner = std::unique_ptr<T, void (*)(T*)>;

  const pcre2_code* code_;
  std::string_view text_;
  Owner<pcre2_match_data> data_{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Owner<pcre2_match_context> context_{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

Regex::Regex(std::string_view pattern, uint32_t options) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(units(pattern), pattern.size(), options | PCRE2_UTF, &error, &offset, nullptr),
              pcre2_code_free);
  if (!code_) fail<FormatError>("a pattern is wrong: {}", describe(error));
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // If this fails, PCRE2 interprets.
}

Regex Regex::from_oniguruma(std::string_view pattern) {
  check_pattern_length(pattern);
  const Regex inside(std::string(escapes).append(within_class), PCRE2_ANCHORED);
  const Regex outside(std::string(escapes).append(outside_class), PCRE2_ANCHORED);
  std::string translated = "(*LF)";
  bool in_class = false;
  for (std::string_view rest = pattern; !rest.empty();) {
    const auto construct = Search(in_class ? inside : outside, rest).find(0);
    if (!construct) fail<FormatError>("the pattern '{}' is unsupported from '{}' on", pattern, rest);
    translated += translate(*construct, in_class);
    in_class = in_class ? *construct != "]" : construct->starts_with('[');
    rest.remove_prefix(construct->size());
  }
  return {translated, PCRE2_UCP | PCRE2_NO_AUTO_CAPTURE};
}

Regex Regex::literal(std::string_view text) {
  check_pattern_length(text);
  return {text, PCRE2_LITERAL};
}

std::vector<std::string_view> Regex::find_all(std::string_view text) const {
  std::vector<std::string_view> matches;
  Search search(*this, text);
  for (size_t start = 0; const auto match = search.find(start);) {
    // As in Oniguruma, an empty match can't touch the match before it.
    if (!match->empty() || matches.empty() || matches.back().data() + matches.back().size() != match->data()) {
      matches.push_back(*match);
    }
    start = match->data() + match->size() - text.data();
    if (start == text.size()) break;
    if (match->empty()) start += first_character(text.substr(start)).size;
  }
  return matches;
}

}  // namespace mind::tokenizer
