#include "tokenizer/split.h"

#include <algorithm>

#include "tokenizer/unicode.h"

namespace mind::tokenizer {
namespace {

std::string_view without_trailing_spaces(std::string_view text) {
  while (!text.empty() && is_space(last_character(text).code)) text.remove_suffix(last_character(text).size);
  return text;
}

size_t skip_spaces(std::string_view text, size_t position) {
  while (position < text.size()) {
    const Character next = first_character(text.substr(position));
    if (!is_space(next.code)) break;
    position += next.size;
  }
  return position;
}

bool touches_word(std::string_view text, size_t start, size_t stop) {
  return (start > 0 && is_word(last_character(text.substr(0, start)).code)) ||
         (stop < text.size() && is_word(first_character(text.substr(stop)).code));
}

/// Whether two neighbouring stretches are one piece, given which of them are matches.
bool joins(Split::Behavior behavior, bool left, bool right) {
  switch (behavior) {
    case Split::contiguous: return left == right;
    case Split::merged_with_previous: return !left && right;
    case Split::merged_with_next: return left && !right;
    default: return false;
  }
}

}  // namespace

bool AddedTokens::insert(std::string_view spelling, AddedToken token) {
  size_t node = 0;
  for (const char byte : spelling) {
    node = trie_[node].children.try_emplace(byte, trie_.size()).first->second;
    if (node == trie_.size()) trie_.emplace_back();
  }
  if (trie_[node].token) return false;
  trie_[node].token = token;
  return true;
}

AddedTokens::Match AddedTokens::longest_prefix(std::string_view text) const {
  Match match;
  const Node* node = trie_.data();
  for (size_t i = 0; i < text.size(); ++i) {
    const auto child = node->children.find(text[i]);
    if (child == node->children.end()) break;
    node = &trie_[child->second];
    if (node->token) match = {&*node->token, i + 1};
  }
  return match;
}

std::vector<AddedTokens::Piece> AddedTokens::split(std::string_view text, bool ignore_special) const {
  std::vector<Piece> pieces;
  size_t done = 0;
  for (size_t start = 0, stop = 0; start < text.size(); start = stop) {
    const auto [token, size] = longest_prefix(text.substr(start));
    stop = start + size;
    if (token == nullptr || (token->special && ignore_special)) continue;
    if (token->single_word && touches_word(text, start, stop)) continue;

    // The search goes on from `stop`, so a token may start within the spaces that the one before it swallowed.
    std::string_view before = text.substr(done, std::max(start, done) - done);
    if (token->lstrip) before = without_trailing_spaces(before);
    if (!before.empty()) pieces.push_back({std::nullopt, before});
    pieces.push_back({token->id, {}});
    done = token->rstrip ? skip_spaces(text, std::max(stop, done)) : stop;
  }
  if (done < text.size()) pieces.push_back({std::nullopt, text.substr(done)});
  return pieces;
}

void Split::apply(std::string_view text, std::vector<std::string_view>& pieces) const {
  const char *start = text.data(), *stop = start;  // of the piece that is growing
  bool last_is_match = false;
  const auto close = [&] {
    if (start != stop && !(behavior == removed && last_is_match)) pieces.emplace_back(start, stop);
    start = stop;
  };
  const auto extend = [&](const char* end, bool is_match) {
    if (!joins(behavior, last_is_match, is_match)) close();
    stop = end;
    last_is_match = is_match;
  };
  for (const std::string_view match : pattern.find_all(text)) {
    if (match.data() != stop) extend(match.data(), invert);
    extend(match.data() + match.size(), !invert);
  }
  if (const char* end = text.data() + text.size(); stop != end) extend(end, invert);
  close();
}

}  // namespace mind::tokenizer
