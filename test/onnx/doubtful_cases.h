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
      // It counts its indices in a smaller shape than `output_shape`, which is the one that MaxPool counts them in.
      // ONNX Runtime disagrees with it too.
      "test_maxunpool_export_with_output_shape",
  };
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return std::regex_match(name, std::regex(pattern)); });
}
