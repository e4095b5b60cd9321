// Byte-pair encoding: a word's bytes are merged, pair by pair, into tokens.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace mind::tokenizer {

/// A vocabulary spells each byte as one printable character.
std::string spell(std::string_view bytes);
/// The inverse. A token with a character that spells no byte stands for itself.
std::string unspell(std::string_view token);

/// The ids are below 2^32.
using Vocabulary = std::unordered_map<std::string, int64_t>;

class Bpe {
 public:
  Bpe() = default;
  /// With `ignore_merges`, a word that is in the vocabulary is one token, whatever the merges would make of it.
  Bpe(Vocabulary vocabulary, bool ignore_merges);

  /// Those added first apply first. Throws FormatError unless the vocabulary has both tokens and their union.
  void add_merge(const std::string& left, const std::string& right);

  const Vocabulary& vocabulary() const { return vocabulary_; }
  std::optional<int64_t> find(const std::string& token) const;
  bool has_every_byte() const;

  /// Appends the word's tokens, in n log n time. A byte that the vocabulary lacks is left out.
  void encode(std::string_view word, std::vector<int64_t>& ids) const;

 private:
  struct Merge {
    size_t rank;
    int64_t result;
  };

  const Merge* find_merge(int64_t left, int64_t right) const;

  Vocabulary vocabulary_;
  bool ignore_merges_ = false;
  std::array<std::optional<int64_t>, 256> byte_ids_;
  std::unordered_map<uint64_t, Merge> merges_;
  size_t next_rank_ = 0;
};

}  // namespace mind::tokenizer
