// doctest::Contains came in 2.4.9, and Ubuntu 22.04 has 2.4.8. There, every test file is compiled after this one.
#pragma once

#include <doctest/doctest.h>

#include <string>

namespace doctest {

struct Contains {
  explicit Contains(const String& text) : part(text.c_str()) {}
  friend bool operator==(const String& whole, const Contains& contains) {
    return std::string(whole.c_str()).find(contains.part) != std::string::npos;
  }
  std::string part;
};

}  // namespace doctest

#undef CHECK_THROWS_WITH_AS
#define CHECK_THROWS_WITH_AS(expression, message, ...)    \
  do {                                                    \
    try {                                                 \
      static_cast<void>(expression);                      \
      FAIL_CHECK(#expression " did not throw");           \
    } catch (const __VA_ARGS__& thrown) {                 \
      CHECK(doctest::String(thrown.what()) == (message)); \
    }                                                     \
  } while (false)
