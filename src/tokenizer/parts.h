// What a tokenizer.json describes.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tokenizer/bpe.h"
#include "tokenizer/split.h"
#include "tokenizer/unicode.h"

namespace mind::detail {

struct TokenizerParts {
  struct Token {
    std::string spelling;
    bool special = false;
  };

  // The stages of encoding, in order.
  tokenizer::AddedTokens raw_tokens;
  std::vector<tokenizer::NormalForm> normal_forms;
  tokenizer::AddedTokens normalized_tokens;
  std::vector<tokenizer::Split> splits;
  bool add_prefix_space = false;
  std::optional<tokenizer::Split> word_split;
  tokenizer::Bpe bpe;
  std::vector<int64_t> prefix, suffix;

  tokenizer::Vocabulary added_ids;
  std::unordered_map<int64_t, Token> tokens;  ///< A map, so that a huge id costs no memory.
  int64_t vocab_size = 0;

  std::string normalize(std::string_view text) const;
};

}  // namespace mind::detail
