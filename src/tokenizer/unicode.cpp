#include "tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

namespace mind::tokenizer {
namespace {

using Codes = std::vector<utf8proc_int32_t>;

bool within(char32_t code, char32_t first, char32_t last) { return first <= code && code <= last; }

Codes decompose(std::string_view text, bool compatible) {
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0));
  Codes codes;
  std::array<utf8proc_int32_t, 18> parts{};  // Unicode promises that no character expands to more.
  while (!text.empty()) {
    const Character next = first_character(text);
    const auto count = utf8proc_decompose_char(next.code, parts.data(), parts.size(), options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
    text.remove_prefix(next.size);
  }
  return codes;
}

/// utf8proc's own ordering takes quadratic time on a long run of marks.
void order_marks(Codes& codes) {
  std::multimap<int, utf8proc_int32_t> marks;
  for (size_t stop = 0; stop <= codes.size(); ++stop) {
    const int combining_class = stop < codes.size() ? utf8proc_get_property(codes[stop])->combining_class : 0;
    if (combining_class != 0) {
      marks.emplace(combining_class, codes[stop]);
    } else {
      std::ranges::transform(marks, codes.data() + stop - marks.size(), [](const auto& mark) { return mark.second; });
      marks.clear();
    }
  }
}

/// In stretches, since some releases of utf8proc lose this vowel when it follows a Hangul syllable.
Codes compose(Codes codes) {
  constexpr utf8proc_int32_t jungseong_o_yae = 0x11A7;
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  Codes composed;
  for (auto start = codes.begin(); start != codes.end();) {
    const auto stop = std::find(start + 1, codes.end(), jungseong_o_yae);
    composed.insert(composed.end(), start, start + utf8proc_normalize_utf32(&*start, stop - start, options));
    start = stop;
  }
  return composed;
}

}  // namespace

// Unlike utf8proc_iterate, this tells a character that is cut short from a wrong one, and how far either reaches.
Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1, Character::valid};
  if (!within(lead, 0xC2, 0xF4)) return {0, 1, Character::invalid};
  const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates, and what lies past U+10FFFF.
  char32_t least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  char32_t most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7FU >> size);
  for (size_t i = 1; i < size; ++i, least = 0x80, most = 0xBF) {
    if (i == text.size()) return {0, i, Character::unfinished};
    const auto byte = static_cast<unsigned char>(text[i]);
    if (!within(byte, least, most)) return {0, i, Character::invalid};
    code = code << 6 | (byte & 0x3FU);
  }
  return {code, size, Character::valid};
}

Character last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while ((text[start] & 0xC0) == 0x80) --start;
  return first_character(text.substr(start));
}

void append(std::string& text, char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
}

bool is_space(char32_t code) {
  return within(code, '\t', '\r') || code == 0x85 ||
         within(utf8proc_category(code), UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_word(char32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  const bool joiner = within(code, 0x200C, 0x200D);
  const bool enclosed_letter = within(code, 0x24B6, 0x24E9) || within(code, 0x1F130, 0x1F149) ||
                               within(code, 0x1F150, 0x1F169) || within(code, 0x1F170, 0x1F189);
  // The range holds letters, marks, decimal digits and letter numbers.
  return within(category, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) || category == UTF8PROC_CATEGORY_PC || joiner ||
         enclosed_letter;
}

std::string normalize(std::string_view text, NormalForm form) {
  Codes codes = decompose(text, form.compatible);
  order_marks(codes);
  if (form.composed) codes = compose(std::move(codes));
  std::string result;
  for (const utf8proc_int32_t code : codes) append(result, code);
  return result;
}

}  // namespace mind::tokenizer
