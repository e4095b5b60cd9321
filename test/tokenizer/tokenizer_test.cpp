#include "mind/tokenizer.h"

#include <doctest/doctest.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "fixtures/fixtures.h"
#include "io/memory_cap.h"
#include "mind/error.h"
#include "support/file.h"

namespace {

using namespace mind;
using doctest::Contains;
using files::repeated;
using Json = nlohmann::json;
using Ids = std::vector<int64_t>;

std::string fixture(const char* name) { return support::read_file(fixtures::folder() / "tokenizer" / name).value(); }

Tokenizer load_text(std::string_view text) {
  const support::TemporaryDirectory folder;
  support::write_file(folder.path() / "tokenizer.json", text);
  return load_tokenizer(folder.path() / "tokenizer.json");
}

/// The trained tokenizer, with new values at some JSON pointers.
Tokenizer changed(const Json& changes) {
  Json file = Json::parse(fixture("tokenizer.json"));
  for (const auto& change : changes.items()) file[Json::json_pointer(change.key())] = change.value();
  return load_text(file.dump());
}

Tokenizer trained() { return changed(Json::object()); }

Tokenizer variant(const std::string& name) {
  const Json cases = Json::parse(fixture("cases.json"));
  for (const Json& entry : cases["variants"]) {
    if (entry["name"] == name) return changed(entry["changes"]);
  }
  throw Error("no variant is named " + name);
}

Tokenizer splitting_at(const std::string& pattern) {
  Json step = Json::parse(R"({"type": "Sequence", "pretokenizers": [
      {"type": "Split", "behavior": "Isolated", "invert": false}, {"type": "ByteLevel", "add_prefix_space": false}]})");
  step["pretokenizers"][0]["pattern"]["Regex"] = pattern;
  return changed({{"/pre_tokenizer", step}});
}

/// Each byte from 0xAE on is spelled as the character with its number.
int64_t high_byte(const Tokenizer& tokenizer, int byte) {
  const std::string spelling = {static_cast<char>(0xC0 | byte >> 6), static_cast<char>(0x80 | (byte & 0x3F))};
  return tokenizer.token_to_id(spelling).value();
}

TEST_CASE("tokenizer: ids and decoded texts are those of Hugging Face's library") {
  const Json cases = Json::parse(fixture("cases.json"));
  REQUIRE(cases["variants"].size() > 20);
  for (const Json& entry : cases["variants"]) {
    const Tokenizer tokenizer = changed(entry["changes"]);
    for (size_t i = 0; i < cases["texts"].size(); ++i) {
      const auto text = cases["texts"][i].get<std::string>();
      INFO(entry["name"].dump(), " on ", text);
      const Ids ids = tokenizer.encode(text);
      CHECK(Json(ids).dump() == entry["ids"][i].dump());
      CHECK(tokenizer.decode(ids) == (entry["decoded"][i].is_null() ? text : entry["decoded"][i].get<std::string>()));
    }
  }
}

TEST_CASE("tokenizer: special tokens can be left out, split and skipped") {
  const Tokenizer tokenizer = variant("roberta");
  const int64_t end = tokenizer.token_to_id("<|end|>").value();
  CHECK(tokenizer.encode("<|end|>") == Ids{0, end, 1});
  CHECK(tokenizer.encode("<|end|>", {.add_special_tokens = false}) == Ids{end});
  const Ids split = tokenizer.encode(" a<|end|>", {.split_special_tokens = true});
  CHECK(tokenizer.decode(split, {.skip_special_tokens = true}) == " a<|end|>");
  CHECK(tokenizer.decode(tokenizer.encode(" a<|end|>"), {.skip_special_tokens = true}) == " a");
  CHECK(variant("added tokens").encode("[rest]", {.split_special_tokens = true}).size() == 1);
}

TEST_CASE("tokenizer: tokens are looked up as the file spells them") {
  const Tokenizer tokenizer = trained();
  CHECK(tokenizer.vocab_size() == 643);
  CHECK(tokenizer.token_to_id("Ġ") == tokenizer.encode(" ").at(0));
  CHECK(tokenizer.id_to_token(642) == "<|im_end|>");
  CHECK(!tokenizer.token_to_id(" "));
  CHECK(!tokenizer.id_to_token(643));
  CHECK_THROWS_WITH_AS((void)tokenizer.decode({643}), Contains("the id 643"), IndexError);
  CHECK_THROWS_AS((void)tokenizer.decode({-1}), IndexError);
}

TEST_CASE("tokenizer: a byte that the vocabulary lacks is left out, and a huge id costs nothing") {
  Json changes = Json::parse(R"({"/added_tokens": [], "/model/merges": ["a b"],
                                 "/model/vocab": {"a": 0, "b": 1, "ab": 4294967295}})");
  CHECK(changed(changes).encode("acbca") == Ids{4294967295, 0});
  changes["/model/unk_token"] = "a";
  CHECK_THROWS_WITH_AS(changed(changes), Contains("'unk_token' is unsupported"), FormatError);
}

TEST_CASE("tokenizer: a stream holds back the first bytes of a character") {
  const Tokenizer tokenizer = changed({{"/model/merges", Json::array()}});
  DecodeStream stream(tokenizer);
  std::vector<std::string> steps;
  for (const int64_t id : tokenizer.encode("aé🌊")) steps.push_back(stream.step(id));
  CHECK(steps == std::vector<std::string>{"a", "", "é", "", "", "", "🌊"});
  CHECK(stream.finish().empty());

  CHECK(stream.step(high_byte(tokenizer, 0xF0)).empty());
  CHECK(stream.step(high_byte(tokenizer, 0xB0)).empty());
  CHECK(stream.step(tokenizer.token_to_id("a").value()) == "\uFFFDa");
  CHECK(stream.step(high_byte(tokenizer, 0xED)).empty());
  CHECK(stream.step(high_byte(tokenizer, 0xB0)) == "\uFFFD\uFFFD");  // It would be a surrogate.
  CHECK(stream.step(high_byte(tokenizer, 0xE2)).empty());
  CHECK(stream.finish() == "\uFFFD");
  CHECK(stream.finish().empty());
}

TEST_CASE("tokenizer: text that is not UTF-8 is refused") {
  const Tokenizer tokenizer = trained();
  for (const std::string bytes : {"\x80", "\xC0\x80", "\xC3", "\xE2\x82 ", "\xE0\x9F\xBF", "\xED\xA0\x80",
                                  "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80", "\xFF"}) {
    CHECK_THROWS_WITH_AS((void)tokenizer.encode("é" + bytes), "encode: the text is not UTF-8 at byte 2", FormatError);
  }
  CHECK(tokenizer.decode(tokenizer.encode("\U0010FFFF\uD7FF\u0800")) == "\U0010FFFF\uD7FF\u0800");
}

// In quadratic time, each of these would take minutes.
TEST_CASE("tokenizer: very long words, and runs of spaces and of marks") {
  const Tokenizer tokenizer = variant("qwen2");
  for (const char* part : {"a", " ", "1"}) {
    const std::string text = repeated(part, 200'000) + "x";
    CHECK((tokenizer.decode(tokenizer.encode(text)) == text));
  }
  const std::string ordered = repeated("\u0323", 100'000) + repeated("\u0307", 100'000);
  CHECK((tokenizer.decode(tokenizer.encode(repeated("\u0307\u0323", 100'000))) == ordered));
  CHECK(splitting_at("(?:a|bc)+").encode(repeated("abc", 20'000)) == trained().encode(repeated("abc", 20'000)));
  CHECK_THROWS_AS((void)splitting_at("(?:a+)+[bc]").encode(repeated("a", 60)), LimitError);
}

TEST_CASE("tokenizer: threads share one") {
  const Tokenizer tokenizer = variant("llama3");
  const std::string text = repeated("It's the tide at 12:00,  café <|end|>\n", 200);
  std::vector<Ids> results(4);
  std::vector<std::thread> threads;
  for (Ids& result : results) threads.emplace_back([&, out = &result] { *out = tokenizer.encode(text); });
  for (std::thread& thread : threads) thread.join();
  for (const Ids& result : results) CHECK(result == tokenizer.encode(text));
}

TEST_CASE("tokenizer: what is unsupported or wrong in a file is named") {
  const Json cases = Json::parse(R"([
      ["/version", "2.0", "version '2.0' is unsupported"],
      ["/truncation", {"max_length": 8}, "'truncation' is unsupported"],
      ["/padding", {}, "'padding' is unsupported"],
      ["/model", null, "it has no 'model'"],
      ["/model/type", "Unigram", "model 'Unigram' is unsupported"],
      ["/model/dropout", 0.1, "'dropout' is unsupported"],
      ["/model/byte_fallback", true, "'byte_fallback' is unsupported"],
      ["/model/end_of_word_suffix", "</w>", "'end_of_word_suffix' is unsupported"],
      ["/model/continuing_subword_prefix", "##", "'continuing_subword_prefix' is unsupported"],
      ["/model/ignore_merges", 1, "'ignore_merges' should be of type boolean"],
      ["/model/vocab", [], "'vocab' should be of type object, not array"],
      ["/model/vocab/a", -1, "the id of 'a'"],
      ["/model/vocab/a", 4294967296, "the id of 'a'"],
      ["/model/vocab/a", 1, "two tokens have the id 1"],
      ["/model/vocab/a", 640, "two tokens have the id 640"],
      ["/model/merges/0", ["a"], "two tokens, not 1"],
      ["/model/merges/0", "a b c", "'a b c' should be two tokens"],
      ["/model/merges/0", "Q Z", "needs 'QZ'"],
      ["/normalizer", {"type": "Lowercase"}, "normalizer 'Lowercase' is unsupported"],
      ["/normalizer", 3, "'type' should be of type string"],
      ["/pre_tokenizer", null, "without the ByteLevel"],
      ["/pre_tokenizer/type", "Metaspace", "pre-tokenizer 'Metaspace' is unsupported"],
      ["/pre_tokenizer", {"type": "Sequence", "pretokenizers": [{"type": "ByteLevel", "add_prefix_space": false},
                                                                {"type": "Digits"}]}, "after ByteLevel"],
      ["/added_tokens/2/id", 7, "should have the id 640, not 7"],
      ["/added_tokens/2/content", "", "is empty"],
      ["/added_tokens/3/content", "<|end|>", "added twice"],
      ["/post_processor", {"type": "BertProcessing"}, "'BertProcessing' is unsupported"],
      ["/post_processor", {"type": "TemplateProcessing", "single": []}, "holds the text 0 times"],
      ["/post_processor", {"type": "RobertaProcessing", "cls": ["<s>", 999]}, "the id 999, which no token has"],
      ["/decoder", null, "with 0 decoders"],
      ["/decoder/type", "WordPiece", "decoder 'WordPiece' is unsupported"]])");
  for (const Json& row : cases) {
    const auto cause = row[2].get<std::string>();
    CHECK_THROWS_WITH_AS(changed({{row[0], row[1]}}), Contains(cause.c_str()), FormatError);
  }
}

TEST_CASE("tokenizer: a pattern that the two dialects read differently is refused") {
  for (const char* pattern : {"\\w+", "^a", "a$", "\\h", "\\p{Han}", "[a[bc]]", "[a-z&&b]", "[\\S]", "[]a]", "a{1,2}+",
                              "a{,2}", "(?i:ss)", "(?i)a", "(?m:.)", "(*ANY)a", "\\"}) {
    CHECK_THROWS_WITH_AS(splitting_at(pattern), Contains("is unsupported from"), FormatError);
  }
  CHECK_THROWS_WITH_AS(splitting_at("(a"), Contains("a pattern is wrong"), FormatError);
}

TEST_CASE("tokenizer: a damaged or missing file is named") {
  const std::string whole = fixture("tokenizer.json");
  for (const std::string& text : {std::string(), whole.substr(0, whole.size() / 2), whole + "x",
                                  std::string("\"\xFF\""), repeated("[", 100'000) + repeated("]", 100'000)}) {
    CHECK_THROWS_WITH_AS(load_text(text), Contains("/tokenizer.json: it "), FormatError);
  }
  CHECK_THROWS_WITH_AS((void)load_tokenizer(fixtures::folder() / "absent.json"), Contains("absent.json: No"), Error);
}

TEST_CASE("limits: the length, the values and the nesting of a tokenizer's file") {
  const support::TemporaryDirectory folder;
  const files::MemoryCap cap;
  support::write_file(folder.path() / "long", "{");
  std::filesystem::resize_file(folder.path() / "long", (1 << 28) + 1);
  CHECK_THROWS_WITH_AS((void)load_tokenizer(folder.path() / "long"), Contains("longer than 268435456"), FormatError);
  CHECK_THROWS_WITH_AS(load_text("[" + repeated("{},", 1 << 23)), Contains("more than 8388608 values"), FormatError);
  const auto nested = [](int levels) { return Json::parse(repeated("[", levels) + repeated("]", levels)); };
  CHECK(changed({{"/other", nested(63)}, {"/text", repeated("\"[\\", 100)}}).vocab_size() == 643);
  CHECK_THROWS_WITH_AS(changed({{"/other", nested(64)}}), Contains("nested more than 64 deep"), FormatError);
}

TEST_CASE("limits: the steps, the added tokens and the template of a tokenizer") {
  const files::MemoryCap cap;
  const auto refused = [](const Json& changes, const char* cause) {
    CHECK_THROWS_WITH_AS(changed(changes), Contains(cause), FormatError);
  };
  const Json form = {{"type", "NFKD"}};
  refused({{"/normalizer/type", "Sequence"}, {"/normalizer/normalizers", Json(65, form)}}, "more than 64 normalizers");
  const auto added = [](size_t count, const std::string& content) {
    return Json(count, {{"content", content}, {"normalized", true}});
  };
  refused({{"/added_tokens", added(1, repeated("a", 4097))}}, "longer than 4096 bytes");
  refused({{"/added_tokens", added(1, repeated("\ufdfa", 1000))}, {"/normalizer", form}}, "longer than 4096 bytes");
  refused({{"/added_tokens", added(2049, repeated("a", 4096))}}, "more than 8388608 bytes");
  refused({{"/post_processor", {{"type", "TemplateProcessing"}}},
           {"/post_processor/single", Json(10'000, Json::parse(R"({"SpecialToken": {"id": "s"}})"))},
           {"/post_processor/special_tokens/s/ids", Json(10'000, 0)}},
          "adds more than 1024 tokens");
}

TEST_CASE("limits: a tokenizer's pattern, and the memory that it takes to match") {
  const files::MemoryCap cap;
  CHECK_THROWS_WITH_AS(splitting_at(repeated("a", 16385)), Contains("longer than 16384 bytes"), FormatError);
  CHECK_THROWS_WITH_AS(splitting_at(repeated("(", 251) + repeated(")", 251)), Contains("deeply nested"), FormatError);
  // It keeps a way back for each of 500 empty choices at each letter.
  const Tokenizer hungry = splitting_at("(" + repeated("(|b)", 500) + "a)+");
  CHECK_THROWS_WITH_AS((void)hungry.encode(repeated("a", 10'000)), Contains("heap limit"), LimitError);
}

}  // namespace
