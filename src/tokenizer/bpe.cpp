#include "tokenizer/bpe.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "mind/error.h"
#include "support/format.h"
#include "tokenizer/unicode.h"

namespace mind::tokenizer {
namespace {

/// Printable Latin-1 spells itself. The other bytes take the characters from U+0100 on, in order.
constexpr std::array<char32_t, 256> alphabet = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = printable ? byte : spare++;
  }
  return characters;
}();

uint64_t pair_key(uint64_t left, uint64_t right) { return left << 32 | right; }

/// A token in a linked list. Merging grows the left one, and leaves the right one without an id.
struct Link {
  int64_t id, previous, next;
};
constexpr int64_t none = -1;

}  // namespace

std::string spell(std::string_view bytes) {
  std::string token;
  for (const char byte : bytes) append(token, alphabet[static_cast<unsigned char>(byte)]);
  return token;
}

std::string unspell(std::string_view token) {
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const Character next = first_character(rest);
    const auto byte = std::ranges::find(alphabet, next.code) - alphabet.begin();
    if (byte == std::ssize(alphabet)) return std::string(token);
    bytes += static_cast<char>(byte);
    rest.remove_prefix(next.size);
  }
  return bytes;
}

Bpe::Bpe(Vocabulary vocabulary, bool ignore_merges)
    : vocabulary_(std::move(vocabulary)), ignore_merges_(ignore_merges) {
  for (size_t byte = 0; byte < 256; ++byte) byte_ids_[byte] = find(spell(std::string(1, static_cast<char>(byte))));
}

void Bpe::add_merge(const std::string& left, const std::string& right) {
  const auto id = [&](const std::string& token) {
    if (const auto found = find(token)) return *found;
    support::fail<FormatError>("the merge of '{}' and '{}' needs '{}', which the vocabulary lacks", left, right, token);
  };
  merges_[pair_key(id(left), id(right))] = {next_rank_++, id(left + right)};
}

std::optional<int64_t> Bpe::find(const std::string& token) const {
  const auto found = vocabulary_.find(token);
  return found == vocabulary_.end() ? std::nullopt : std::optional(found->second);
}

bool Bpe::has_every_byte() const {
  return std::ranges::all_of(byte_ids_, [](const auto& id) { return id.has_value(); });
}

const Bpe::Merge* Bpe::find_merge(int64_t left, int64_t right) const {
  const auto found = merges_.find(pair_key(left, right));
  return found == merges_.end() ? nullptr : &found->second;
}

void Bpe::encode(std::string_view word, std::vector<int64_t>& ids) const {
  if (const auto whole = ignore_merges_ ? find(spell(word)) : std::nullopt) return ids.push_back(*whole);

  std::vector<Link> links;
  for (const char byte : word) {
    const auto id = byte_ids_[static_cast<unsigned char>(byte)];
    if (id) links.push_back({*id, std::ssize(links) - 1, std::ssize(links) + 1});
  }
  const int64_t end = std::ssize(links);
  const auto merge_at = [&](int64_t left) -> const Merge* {
    if (left == none || links[left].id == none || links[left].next == end) return nullptr;
    return find_merge(links[left].id, links[links[left].next].id);
  };

  using Candidate = std::pair<size_t, int64_t>;  // The lowest rank goes first, and there the leftmost place.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto consider = [&](int64_t left) {
    if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
  };
  for (int64_t left = 0; left < end; ++left) consider(left);
  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // One of the two has merged since.
    Link& right = links[links[left].next];
    links[left].id = merge->result;
    links[left].next = right.next;
    right.id = none;
    if (right.next != end) links[right.next].previous = left;
    consider(links[left].previous);
    consider(left);
  }
  for (int64_t link = 0; link < end; link = links[link].next) ids.push_back(links[link].id);
}

}  // namespace mind::tokenizer
