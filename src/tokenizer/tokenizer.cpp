#include "mind/tokenizer.h"

#include <utility>

#include "mind/error.h"
#include "support/format.h"
#include "tokenizer/parts.h"

namespace mind {
namespace {

using namespace tokenizer;
using Parts = detail::TokenizerParts;
using Ids = std::vector<int64_t>;
using Texts = std::vector<std::string_view>;

void check_utf8(std::string_view text) {
  for (size_t offset = 0; offset < text.size();) {
    const Character next = first_character(text.substr(offset));
    if (next.status != Character::valid) support::fail<FormatError>("encode: the text is not UTF-8 at byte {}", offset);
    offset += next.size;
  }
}

Texts split_all(const std::vector<Split>& splits, std::string_view text) {
  Texts pieces = {text};
  for (const Split& split : splits) {
    for (const std::string_view piece : std::exchange(pieces, {})) split.apply(piece, pieces);
  }
  return pieces;
}

void encode_words(const Parts& parts, std::string_view text, Ids& ids) {
  std::string spaced;
  Texts words;
  for (std::string_view piece : split_all(parts.splits, text)) {
    if (parts.add_prefix_space && !piece.starts_with(' ')) piece = spaced.assign(1, ' ').append(piece);
    words.clear();
    parts.word_split ? parts.word_split->apply(piece, words) : words.push_back(piece);
    for (const std::string_view word : words) parts.bpe.encode(word, ids);
  }
}

void encode_normalized(const Parts& parts, std::string_view text, bool ignore_special, Ids& ids) {
  for (const auto& [id, rest] : parts.normalized_tokens.split(text, ignore_special)) {
    id ? ids.push_back(*id) : encode_words(parts, rest, ids);
  }
}

}  // namespace

std::string detail::TokenizerParts::normalize(std::string_view text) const {
  std::string result(text);
  for (const NormalForm form : normal_forms) result = tokenizer::normalize(result, form);
  return result;
}

Tokenizer::Tokenizer(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

Ids Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  check_utf8(text);
  Ids ids = options.add_special_tokens ? parts_->prefix : Ids();
  for (const auto& [id, rest] : parts_->raw_tokens.split(text, options.split_special_tokens)) {
    id ? ids.push_back(*id) : encode_normalized(*parts_, parts_->normalize(rest), options.split_special_tokens, ids);
  }
  if (options.add_special_tokens) ids.insert(ids.end(), parts_->suffix.begin(), parts_->suffix.end());
  return ids;
}

std::string Tokenizer::decode(const Ids& ids, DecodeOptions options) const {
  DecodeStream stream(*this, options);
  std::string text;
  for (const int64_t id : ids) text += stream.step(id);
  return text += stream.finish();
}

std::optional<int64_t> Tokenizer::token_to_id(std::string_view token) const {
  const std::string spelling(token);
  const auto added = parts_->added_ids.find(spelling);
  return added == parts_->added_ids.end() ? parts_->bpe.find(spelling) : added->second;
}

std::optional<std::string> Tokenizer::id_to_token(int64_t id) const {
  const auto found = parts_->tokens.find(id);
  return found == parts_->tokens.end() ? std::nullopt : std::optional(found->second.spelling);
}

int64_t Tokenizer::vocab_size() const { return parts_->vocab_size; }

DecodeStream::DecodeStream(Tokenizer tokenizer, DecodeOptions options)
    : tokenizer_(std::move(tokenizer)), options_(options) {}

std::string DecodeStream::step(int64_t id) {
  const Parts& parts = *tokenizer_.parts_;
  const auto found = parts.tokens.find(id);
  if (found == parts.tokens.end()) {
    support::fail<IndexError>("decode: no token has the id {}, in a vocabulary of {}", id, parts.vocab_size);
  }
  if (found->second.special && options_.skip_special_tokens) return {};

  const std::string bytes = unfinished_ + unspell(found->second.spelling);
  std::string_view rest = bytes;
  std::string text;
  while (!rest.empty()) {
    const Character next = first_character(rest);
    if (next.status == Character::unfinished) break;
    text += next.status == Character::valid ? rest.substr(0, next.size) : replacement_character;
    rest.remove_prefix(next.size);
  }
  unfinished_ = rest;
  return text;
}

std::string DecodeStream::finish() {
  return std::string(std::exchange(unfinished_, {}).empty() ? std::string_view() : replacement_character);
}

}  // namespace mind
