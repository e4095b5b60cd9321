// From text to tokens. Keywords are names here, and line breaks are white space.
#pragma once

#include "language/source.h"

namespace mind::language {

struct Token {
  enum class Kind : uint8_t { name, integer, real, string, sign, end } kind;
  Span where;
};

/// The last is the end. What is no token is a fault, and is left out.
std::vector<Token> tokens_of(const Source& source, Faults& faults);

/// Without its quotes and escapes.
std::string contents_of_string(std::string_view token);

}  // namespace mind::language
