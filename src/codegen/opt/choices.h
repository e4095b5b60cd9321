// The decisions that a recipe leaves open to the autotuner.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace mind::codegen {

struct Question {
  std::string name;
  /// What the recipe was told, and all that it could have been told, the usual answer first.
  int64_t answer;
  std::vector<int64_t> options;
};

/// By the names of their questions. One that is not among its question's options counts for nothing.
using Answers = std::map<std::string, int64_t, std::less<>>;

/// What one run of a recipe is to be told, and what it has asked.
struct Choices {
  Answers answers;
  std::vector<Question> asked = {};
};

}  // namespace mind::codegen
