#include "language/lexer.h"

#include <algorithm>
#include <array>

#include "support/format.h"

namespace mind::language {
namespace {

constexpr std::string_view raw_quotes = R"(""")", single_signs = "()[]{}<>,:;=+-*/%!?.@", escapes = "\\\"nt";
constexpr std::array<std::string_view, 12> double_signs{
    "->", "..", "==", "!=", "<=", ">=", "&&", "||", "+=", "-=", "*=", "/="};
constexpr size_t longest_name = 255;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_in_a_name(char letter) {
  return is_digit(letter) || letter == '_' || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
}

class Lexer {
 public:
  Lexer(const Source& source, Faults& faults) : text_(source.text), faults_(faults) {}

  std::vector<Token> all() {
    while (position_ < text_.size() && !faults_.is_full()) {
      start_ = position_;
      if (!skip_space()) read_token();
    }
    const size_t end = tokens_.empty() ? 0 : tokens_.back().where.end;
    tokens_.push_back({Token::Kind::end, {end, end}});
    return std::move(tokens_);
  }

 private:
  char peek(size_t ahead = 0) const { return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0'; }

  bool take(std::string_view wanted) {
    const bool is_there = text_.substr(position_).starts_with(wanted);
    position_ += is_there ? wanted.size() : 0;
    return is_there;
  }

  template <class Test>
  void take_while(Test test) {
    while (position_ < text_.size() && test(peek())) ++position_;
  }

  void take_through(std::string_view closing, const char* thing) {
    position_ = std::min(text_.find(closing, position_), text_.size());
    if (!take(closing)) fault(support::text("this {} never ends", thing), support::text("close it with {}", closing));
  }

  void fault(std::string message, std::string hint = {}) {
    faults_.add({{start_, position_}, std::move(message), std::move(hint)});
  }
  void add(Token::Kind kind) { tokens_.push_back({kind, {start_, position_}}); }

  bool skip_space() {
    if (take("//")) take_while([](char letter) { return letter != '\n'; });
    if (take("/*")) take_through("*/", "comment");
    take_while([](char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\f'); });
    return position_ > start_;
  }

  void read_token() {
    if (is_digit(peek())) return read_number();
    if (is_in_a_name(peek())) return read_name();
    if (peek() == '"') return read_string();
    if (std::ranges::any_of(double_signs, [&](std::string_view sign) { return take(sign); }))
      return add(Token::Kind::sign);
    const char letter = text_[position_++];
    if (single_signs.find(letter) != std::string_view::npos) return add(Token::Kind::sign);
    take_while([](char next) { return (next & 0x80) != 0; });
    fault("this character has no meaning here", letter == '#' ? "a comment begins with //"
                                                : (letter & 0x80) != 0
                                                    ? "outside comments and strings, a program is ASCII"
                                                    : "");
  }

  void read_name() {
    take_while(is_in_a_name);
    if (position_ - start_ > longest_name) fault(support::text("a name may have {} letters", longest_name));
    add(Token::Kind::name);
  }

  bool is_exponent(size_t ahead) const {
    const bool has_sign = peek(ahead + 1) == '-' || peek(ahead + 1) == '+';
    return (peek(ahead) | 0x20) == 'e' && is_digit(peek(ahead + (has_sign ? 2 : 1)));
  }

  void read_number() {
    take_while(is_digit);
    const size_t end_of_digits = position_;
    // `1..n` is a range, and `1.abs()` a call.
    const bool has_point = peek(1) != '.' && (!is_in_a_name(peek(1)) || is_digit(peek(1)) || is_exponent(1));
    if (has_point && take(".")) take_while(is_digit);
    if (is_exponent(0)) {
      position_ += 2;
      take_while(is_digit);
    }
    add(position_ == end_of_digits ? Token::Kind::integer : Token::Kind::real);
    take_while(is_in_a_name);
    if (position_ > tokens_.back().where.end) fault("this is no number", "write it as 3, 0.5 or 1e-3");
  }

  void read_string() {
    if (take(raw_quotes)) {
      take_through(raw_quotes, "string");
      return add(Token::Kind::string);
    }
    for (++position_; position_ < text_.size() && peek() != '"' && peek() != '\n'; ++position_) {
      if (peek() != '\\') continue;
      if (escapes.find(peek(1)) != std::string_view::npos) {
        ++position_;
      } else {
        faults_.add(
            {{position_, position_ + 1}, "this escape is unknown", R"(write a backslash as \\, or / in a path)"});
      }
    }
    if (!take("\"")) fault("this string doesn't end on its line", R"(one of several lines is between """ and """)");
    add(Token::Kind::string);
  }

  std::string_view text_;
  Faults& faults_;
  size_t start_ = 0, position_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokens_of(const Source& source, Faults& faults) { return Lexer(source, faults).all(); }

std::string contents_of_string(std::string_view token) {
  if (token.starts_with(raw_quotes)) return std::string(token.substr(3, token.size() - 6));
  std::string contents;
  for (size_t i = 1; i + 1 < token.size(); ++i) {
    const bool is_escaped = token[i] == '\\';
    const char letter = token[i += is_escaped ? 1 : 0];
    contents += is_escaped && letter == 'n' ? '\n' : is_escaped && letter == 't' ? '\t' : letter;
  }
  return contents;
}

}  // namespace mind::language
