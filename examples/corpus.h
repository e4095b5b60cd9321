// A text to train on, as tokens.
#pragma once

#include <mind/tensor.h>

#include <filesystem>
#include <string>

struct Corpus {
  mind::Tensor tokens;  ///< Integers [count].
  int64_t vocabulary;
  /// The tokenizer.json that gives these tokens.
  std::string tokenizer;
};

/// Without a tokenizer, each byte is a token.
Corpus load_corpus(const std::filesystem::path& text, const std::filesystem::path& tokenizer);
