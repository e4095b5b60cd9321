// Reading tokenizer.json. Each step refuses what it doesn't know, since ignoring it would give other ids.
#include <algorithm>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <utility>

#include "mind/error.h"
#include "mind/tokenizer.h"
#include "support/format.h"
#include "tokenizer/file.h"
#include "tokenizer/parts.h"

namespace mind {
namespace {

using namespace tokenizer;
using support::fail;
using Json = nlohmann::json;
using Parts = detail::TokenizerParts;

/// ByteLevel's own pattern, which the file doesn't spell out.
constexpr std::string_view gpt2_words = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// Each step is a pass over the text. Added tokens take a hundred bytes for each of theirs, and are tried at each byte.
constexpr size_t most_steps = 64, longest_added_token = 1 << 12, most_added_bytes = 1 << 23, most_template_ids = 1024;

[[noreturn]] void unsupported(std::string_view kind, std::string_view name) {
  fail<FormatError>("the {} '{}' is unsupported", kind, name);
}

/// Null if it is absent.
const Json& member(const Json& object, const std::string& key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

template <class T>
const T& as(const Json& value, std::string_view name) {
  if (const T* typed = value.get_ptr<const T*>()) return *typed;
  fail<FormatError>("'{}' should be of type {}, not {}", name, Json(T()).type_name(), value.type_name());
}

template <class T>
const T& field(const Json& object, const std::string& key) {
  return as<T>(member(object, key), key);
}

bool flag(const Json& object, const std::string& key, bool absent) {
  return member(object, key).is_null() ? absent : field<bool>(object, key);
}

const std::string& type_of(const Json& step) { return field<std::string>(step, "type"); }

int64_t as_id(const Json& value, std::string_view token) {
  if (value.is_number_unsigned() && value.get<uint64_t>() <= UINT32_MAX) return value.get<int64_t>();
  fail<FormatError>("the id of '{}' should be a whole number from 0 to {}", token, UINT32_MAX);
}

template <class T>
T choose(std::string_view kind, std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
  for (const auto& [known, value] : choices) {
    if (name == known) return value;
  }
  unsupported(kind, name);
}

/// Null, one step, or a Sequence that lists more under `key`.
std::vector<const Json*> steps(const Json& root, const std::string& key) {
  std::vector<const Json*> flat, pending;
  if (!root.is_null()) pending.push_back(&root);
  while (!pending.empty()) {
    const Json* step = pending.back();
    pending.pop_back();
    if (type_of(*step) != "Sequence") {
      flat.push_back(step);
      continue;
    }
    const auto& inner = field<Json::array_t>(*step, key);
    for (size_t i = inner.size(); i-- > 0;) pending.push_back(&inner[i]);
  }
  if (flat.size() > most_steps) fail<FormatError>("it has more than {} {}", most_steps, key);
  return flat;
}

void read_normalizer(const Json& normalizer, Parts& parts) {
  for (const Json* step : steps(normalizer, "normalizers")) {
    parts.normal_forms.push_back(choose<NormalForm>("normalizer", type_of(*step),
                                                    {{"NFC", {.composed = true, .compatible = false}},
                                                     {"NFD", {.composed = false, .compatible = false}},
                                                     {"NFKC", {.composed = true, .compatible = true}},
                                                     {"NFKD", {.composed = false, .compatible = true}}}));
  }
}

Split read_split(const Json& step) {
  if (type_of(step) == "Digits") {
    return {Regex::from_oniguruma(field<bool>(step, "individual_digits") ? R"(\p{N})" : R"(\p{N}+)")};
  }
  if (type_of(step) != "Split") unsupported("pre-tokenizer", type_of(step));
  const Json& pattern = member(step, "pattern");
  return {pattern.contains("String") ? Regex::literal(field<std::string>(pattern, "String"))
                                     : Regex::from_oniguruma(field<std::string>(pattern, "Regex")),
          choose<Split::Behavior>("behavior", field<std::string>(step, "behavior"),
                                  {{"Isolated", Split::isolated},
                                   {"Removed", Split::removed},
                                   {"Contiguous", Split::contiguous},
                                   {"MergedWithPrevious", Split::merged_with_previous},
                                   {"MergedWithNext", Split::merged_with_next}}),
          field<bool>(step, "invert")};
}

void read_pre_tokenizer(const Json& pre_tokenizer, Parts& parts) {
  bool byte_level = false;
  for (const Json* step : steps(pre_tokenizer, "pretokenizers")) {
    if (byte_level) fail<FormatError>("the pre-tokenizer '{}' is unsupported after ByteLevel", type_of(*step));
    byte_level = type_of(*step) == "ByteLevel";
    if (byte_level) {
      parts.add_prefix_space = field<bool>(*step, "add_prefix_space");
      if (flag(*step, "use_regex", true)) parts.word_split = Split{Regex::from_oniguruma(gpt2_words)};
    } else {
      parts.splits.push_back(read_split(*step));
    }
  }
  if (!byte_level) fail<FormatError>("a tokenizer without the ByteLevel pre-tokenizer is unsupported");
}

void read_merge(const Json& merge, Bpe& bpe) {
  if (merge.is_array()) {
    if (merge.size() != 2) fail<FormatError>("a merge should be two tokens, not {}", merge.size());
    return bpe.add_merge(as<std::string>(merge[0], "merge"), as<std::string>(merge[1], "merge"));
  }
  const auto& line = as<std::string>(merge, "merge");
  if (line.starts_with("#version")) return;
  if (std::ranges::count(line, ' ') != 1) fail<FormatError>("the merge '{}' should be two tokens", line);
  bpe.add_merge(line.substr(0, line.find(' ')), line.substr(line.find(' ') + 1));
}

void read_model(const Json& model, Parts& parts) {
  // The oldest files don't name the type.
  if (model.contains("type") && type_of(model) != "BPE") unsupported("model", type_of(model));
  for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback"}) {
    const Json& value = member(model, key);
    if (!value.is_null() && value != 0 && value != "" && value != false) unsupported("option", key);
  }

  Vocabulary vocabulary;
  for (const auto& [spelling, value] : as<Json::object_t>(member(model, "vocab"), "vocab")) {
    const int64_t id = vocabulary[spelling] = as_id(value, spelling);
    if (!parts.tokens.insert({id, {spelling}}).second) fail<FormatError>("two tokens have the id {}", id);
  }
  parts.bpe = Bpe(std::move(vocabulary), flag(model, "ignore_merges", false));
  for (const Json& merge : field<Json::array_t>(model, "merges")) read_merge(merge, parts.bpe);
  // Where each byte has a token, nothing is unknown.
  if (!member(model, "unk_token").is_null() && !parts.bpe.has_every_byte()) unsupported("option", "unk_token");
}

void read_added_token(const Json& entry, int64_t& next_id, Parts& parts) {
  const auto& content = field<std::string>(entry, "content");
  const AddedToken token = {.id = as_id(member(entry, "id"), content),
                            .special = field<bool>(entry, "special"),
                            .single_word = field<bool>(entry, "single_word"),
                            .lstrip = field<bool>(entry, "lstrip"),
                            .rstrip = field<bool>(entry, "rstrip")};
  const bool normalized = field<bool>(entry, "normalized");
  const std::string spelling = normalized ? parts.normalize(content) : content;
  if (content.empty()) fail<FormatError>("the added token {} is empty", token.id);
  if (!parts.added_ids.emplace(content, token.id).second ||
      !(normalized ? parts.normalized_tokens : parts.raw_tokens).insert(spelling, token)) {
    fail<FormatError>("the token '{}' is added twice", content);
  }

  // Hugging Face's library numbers them in this way, whatever the file says.
  const std::optional<int64_t> known = parts.bpe.find(content);
  const int64_t id = known ? *known : next_id++;
  if (token.id != id) fail<FormatError>("the added token '{}' should have the id {}, not {}", content, id, token.id);
  if (!known && parts.tokens.contains(id)) fail<FormatError>("two tokens have the id {}", id);
  parts.tokens[id] = {spelling, token.special};
}

void read_added_tokens(const Json::array_t& entries, Parts& parts) {
  size_t total = 0;
  for (const Json& entry : entries) {
    const auto& content = field<std::string>(entry, "content");
    const bool may_grow = content.size() <= longest_added_token && field<bool>(entry, "normalized");
    const size_t size = std::max(content.size(), may_grow ? parts.normalize(content).size() : 0);
    if (size > longest_added_token) fail<FormatError>("an added token is longer than {} bytes", longest_added_token);
    total += size;
    if (total > most_added_bytes) fail<FormatError>("its added tokens have more than {} bytes", most_added_bytes);
  }
  int64_t next_id = std::ssize(parts.tokens);
  for (const Json& entry : entries) read_added_token(entry, next_id, parts);
}

int64_t known_id(const Json& value, std::string_view token, const Parts& parts) {
  const int64_t id = as_id(value, token);
  if (!parts.tokens.contains(id)) fail<FormatError>("the post-processor adds the id {}, which no token has", id);
  return id;
}

void read_template(const Json& step, Parts& parts) {
  int texts = 0;
  for (const Json& piece : field<Json::array_t>(step, "single")) {
    if (piece.contains("Sequence")) {
      const auto& name = field<std::string>(member(piece, "Sequence"), "id");
      if (name != "A") unsupported("sequence", name);
      ++texts;
      continue;
    }
    const auto& name = field<std::string>(member(piece, "SpecialToken"), "id");
    for (const Json& id : field<Json::array_t>(member(member(step, "special_tokens"), name), "ids")) {
      (texts == 0 ? parts.prefix : parts.suffix).push_back(known_id(id, name, parts));
    }
    if (parts.prefix.size() + parts.suffix.size() > most_template_ids) {
      fail<FormatError>("its template adds more than {} tokens", most_template_ids);
    }
  }
  if (texts != 1) fail<FormatError>("a template that holds the text {} times is unsupported", texts);
}

int64_t read_roberta_token(const Json& step, const std::string& key, const Parts& parts) {
  const auto& pair = field<Json::array_t>(step, key);
  if (pair.size() != 2) fail<FormatError>("'{}' should be a token and its id", key);
  return known_id(pair[1], key, parts);
}

void read_post_processor(const Json& post_processor, Parts& parts) {
  bool seen = false;
  for (const Json* step : steps(post_processor, "processors")) {
    const std::string& type = type_of(*step);
    if (type == "ByteLevel") continue;  // It changes only offsets.
    if (std::exchange(seen, true)) unsupported("second post-processor", type);
    if (type == "TemplateProcessing") {
      read_template(*step, parts);
    } else if (type == "RobertaProcessing") {
      parts.prefix.push_back(read_roberta_token(*step, "cls", parts));
      parts.suffix.push_back(read_roberta_token(*step, "sep", parts));
    } else {
      unsupported("post-processor", type);
    }
  }
}

void check_decoder(const Json& decoder) {
  const std::vector<const Json*> all = steps(decoder, "decoders");
  for (const Json* step : all) {
    if (type_of(*step) != "ByteLevel") unsupported("decoder", type_of(*step));
  }
  if (all.size() != 1) fail<FormatError>("a tokenizer with {} decoders is unsupported", all.size());
}

Parts read_parts(const Json& file) {
  if (file.contains("version") && field<std::string>(file, "version") != "1.0") {
    unsupported("version", field<std::string>(file, "version"));
  }
  for (const char* key : {"truncation", "padding"}) {
    if (!member(file, key).is_null()) unsupported("option", key);
  }
  if (!member(file, "model").is_object()) fail<FormatError>("it has no 'model', so it is no tokenizer.json");

  Parts parts;
  read_model(member(file, "model"), parts);
  read_normalizer(member(file, "normalizer"), parts);
  read_pre_tokenizer(member(file, "pre_tokenizer"), parts);
  if (file.contains("added_tokens")) read_added_tokens(field<Json::array_t>(file, "added_tokens"), parts);
  read_post_processor(member(file, "post_processor"), parts);
  check_decoder(member(file, "decoder"));
  for (const auto& [id, token] : parts.tokens) parts.vocab_size = std::max(parts.vocab_size, id + 1);
  return parts;
}

}  // namespace

Tokenizer load_tokenizer(const std::filesystem::path& path) {
  try {
    return Tokenizer(std::make_shared<const Parts>(read_parts(Json::parse(read_json_text(path)))));
  } catch (const Json::exception& error) {
    fail<FormatError>("{}: it is not valid JSON: {}", path.native(), error.what());
  } catch (const FormatError& error) {
    fail<FormatError>("{}: {}", path.native(), error.what());
  }
}

}  // namespace mind
