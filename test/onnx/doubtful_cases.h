// The node cases whose expected values are in doubt, and why.
#pragma once

#include <algorithm>
#include <array>
#include <regex>
#include <string>

inline bool is_doubtful(const std::string& name) {
  constexpr std::array patterns{
      // They hold NumPy's random numbers, which the operators' definitions don't ask for.
      "test_bernoulli.*",
      "test_training_dropout(_default)?(_mask)?",
  };
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return std::regex_match(name, std::regex(pattern)); });
}
