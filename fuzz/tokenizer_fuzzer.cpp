// A tokenizer.json, or only a pattern of one, and a text to encode and decode with it.
#include "mind/tokenizer.h"

#include "mind/error.h"
#include "support/format.h"
#include "target.h"
#include "tokenizer/split.h"
#include "tokenizer/unicode.h"

namespace fuzz {
namespace {

using namespace mind;

bool is_valid_text(std::string_view text) {
  while (!text.empty()) {
    const tokenizer::Character next = tokenizer::first_character(text);
    if (next.status != tokenizer::Character::valid) return false;
    text.remove_prefix(next.size);
  }
  return true;
}

/// JSON lets only UTF-8 through to a pattern, and `encode` to a text.
void split_text(std::string_view pattern, std::string_view text) {
  if (!is_valid_text(pattern) || !is_valid_text(text)) throw FormatError("it is not UTF-8");
  std::vector<std::string_view> pieces;
  tokenizer::Split{tokenizer::Regex::from_oniguruma(pattern)}.apply(text, pieces);
  require(support::join(pieces, "") == text, "the pieces make up the text");
  require(std::ranges::all_of(pieces, is_valid_text), "no piece ends within a character");
}

void use_tokenizer(const Tokenizer& loaded, std::string_view text) {
  // Any bytes serve as ids.
  std::vector<int64_t> ids;
  for (const char byte : text) {
    const std::optional<std::string> token = loaded.id_to_token(byte % 32);
    if (!token) continue;
    (void)loaded.token_to_id(*token);
    ids.push_back(byte % 32);
  }
  require(is_valid_text(loaded.decode(ids, {.skip_special_tokens = true})), "decoded text is UTF-8");
  for (const bool split : {false, true}) {
    ids = loaded.encode(text, {.add_special_tokens = !split, .split_special_tokens = split});
    require(std::ranges::all_of(ids, [&](int64_t id) { return loaded.id_to_token(id).has_value(); }), "ids are known");
    require(is_valid_text(loaded.decode(ids)), "decoded text is UTF-8");
  }
}

void parse_tokenizer(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 3);
  if (parts[0] == "pattern") return split_text(parts[1], parts[2]);
  use_tokenizer(load_tokenizer(as_file("tokenizer.json", parts[1])), parts[2]);
}

std::string tokenizer_file(std::string_view pre_tokenizers, std::string_view others) {
  return support::text(
      R"({{"model":{{"type":"BPE","ignore_merges":{},"vocab":{{"a":0,"b":1,"ab":2,"Ġ":3,"Ġab":4,"Ã":5,"©":6,"1":7}},)"
      R"("merges":["a b",["Ġ","ab"]]}},"decoder":{{"type":"ByteLevel"}},"pre_tokenizer":{{"type":"Sequence",)"
      R"("pretokenizers":[{}{{"type":"ByteLevel","add_prefix_space":true,"use_regex":{}}}]}}{}}})",
      others.empty(), pre_tokenizers, pre_tokenizers.empty(), others);
}

Strings tokenizer_seeds() {
  const char* text = "ab <s> b é e\u0323\u0301 11\n\u1100\u1161\u11a7 \ufb01<s>It's  ";
  Strings files = {tokenizer_file("", ""), tokenizer_file(R"({"type":"Digits","individual_digits":true},)", "")};
  for (const std::string& behavior : words_of("Isolated Removed Contiguous MergedWithPrevious MergedWithNext")) {
    const char* pattern = behavior == "Removed" ? R"("String":" ")" : R"("Regex":"\\s+|b")";
    files.push_back(tokenizer_file(support::text(R"({{"type":"Split","pattern":{{{}}},"behavior":"{}","invert":{}}},)",
                                                 pattern, behavior, behavior == "Contiguous"),
                                   ""));
  }
  for (const bool all : {false, true}) {
    const std::string added = support::text(R"(,"added_tokens":[{{"id":8,"content":"<s>","special":true,)"
                                            R"("single_word":{0},"lstrip":{0},"rstrip":{0},"normalized":{0}}}])",
                                            all);
    for (const char* part :
         {R"(,"version":"1.0","normalizer":{"type":"Sequence","normalizers":[{"type":"NFD"},{"type":"NFKC"}]})",
          R"(,"post_processor":{"type":"RobertaProcessing","cls":["<s>",8],"sep":["a",0]})",
          R"(,"post_processor":{"type":"TemplateProcessing","single":[{"SpecialToken":{"id":"s"}},)"
          R"({"Sequence":{"id":"A"}}],"special_tokens":{"s":{"ids":[8]}}})"}) {
      files.push_back(tokenizer_file("", added + part));
    }
  }
  Strings seeds;
  for (const std::string& file : files) seeds.push_back(joined({"file", file, text}));
  for (const char* pattern : {R"((?i:'s|'t|[sd])|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|\s*[\r\n]+|\s+(?!\S)|\s+)",
                              R"((?<=a)(?>b|\.)*?|[\s\d-]++|(é)?)"}) {
    seeds.push_back(joined({"pattern", pattern, text}));
  }
  return seeds;
}

Strings tokenizer_words() {
  return words_of(R"w(null true false [] {} "" [[[[[[[[ "Sequence" "NFC" "NFKD" "ByteLevel" "processors": "decoders":
      "unk_token":"a", "dropout":0, "padding":1, #version 4294967295 -1 1e99 \u0000 \ud83d\ude00 \p{L} \P{Lu} \s \S \d
      \D (?: (?= (?! (?> (?<= (?<! (?i: [^ && {2} {1,} {0,9} *? ++ .* )w"
                  "\u0301 \u0323 \u00a0 \u180e \u200d \u2028 \u24b6 \ufdfa \uac00 \u11a7 \U0001f130 \U0010ffff");
}

const Registration tokenizer_target("tokenizer", {parse_tokenizer, tokenizer_seeds, tokenizer_words, 2048});

}  // namespace
}  // namespace fuzz
