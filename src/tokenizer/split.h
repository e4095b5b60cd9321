// Cutting text into pieces that no token crosses: at added tokens, and then into words.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "tokenizer/regex.h"

namespace mind::tokenizer {

/// A token that is found in the text as it stands, and not made by merging.
struct AddedToken {
  int64_t id;
  bool special;
  bool single_word;     ///< It is no match if it touches a word.
  bool lstrip, rstrip;  ///< It swallows the spaces on that side.
};

class AddedTokens {
 public:
  /// An added token, or else text.
  struct Piece {
    std::optional<int64_t> id;
    std::string_view text;
  };

  /// False if another token has this spelling.
  [[nodiscard]] bool insert(std::string_view spelling, AddedToken token);
  /// Takes the leftmost match, and there the longest. No piece of text is empty.
  std::vector<Piece> split(std::string_view text, bool ignore_special) const;

 private:
  struct Node {
    std::map<char, size_t> children;
    std::optional<AddedToken> token;
  };
  struct Match {
    const AddedToken* token = nullptr;
    size_t size = 1;
  };

  Match longest_prefix(std::string_view text) const;

  std::vector<Node> trie_{1};
};

/// Cuts text at the matches of a pattern.
struct Split {
  /// What becomes of a match.
  enum Behavior { isolated, removed, contiguous, merged_with_previous, merged_with_next };

  Regex pattern;
  Behavior behavior = isolated;
  bool invert = false;  ///< What lies between the matches counts as the matches.

  /// Appends the pieces, of which none is empty.
  void apply(std::string_view text, std::vector<std::string_view>& pieces) const;
};

}  // namespace mind::tokenizer
