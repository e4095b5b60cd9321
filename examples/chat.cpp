#include "chat.h"

#include <mind/error.h>

#include <algorithm>

#include "files.h"

namespace {

constexpr const char *turn_start = "<|im_start|>", *turn_end = "<|im_end|>";

/// A template is a Jinja program. Where it has a system turn of its own, that is one literal.
std::string default_system_text(const std::string& chat_template) {
  for (const char* newline : {"\n", "\\n"}) {
    const std::string opening = turn_start + std::string("system") + newline;
    for (size_t start = 0; (start = chat_template.find(opening, start)) != std::string::npos;) {
      start += opening.size();
      const size_t code = chat_template.find_first_of("{}+\\", start);
      const std::string literal = chat_template.substr(start, code - start);
      const size_t end = literal.find(turn_end);
      if (end != std::string::npos || code == std::string::npos) return literal.substr(0, end);
      start = std::max(start, code - opening.size());  // A turn that opens before the code holds it too.
    }
  }
  return "";
}

}  // namespace

std::string chat_template(const std::filesystem::path& folder) {
  if (exists(folder / "chat_template.jinja")) return read_file(folder / "chat_template.jinja", most_setting_bytes);
  return Config::if_present(folder / "tokenizer_config.json")["chat_template"].text("");
}

std::vector<int64_t> encode_chat(const mind::Tokenizer& tokenizer, const std::string& chat_template, std::string system,
                                 const std::string& user) {
  const auto start = tokenizer.token_to_id(turn_start), end = tokenizer.token_to_id(turn_end);
  if (!start || !end || chat_template.find(turn_start) == std::string::npos) {
    throw mind::Error("this model has no ChatML template: pass --raw, and spell out any turns in the prompt");
  }
  std::vector<int64_t> ids;
  const auto add = [&](int64_t marker, const std::string& text) {
    // With special tokens split, a text can't end its own turn.
    const auto tokens = tokenizer.encode(text, {.add_special_tokens = false, .split_special_tokens = true});
    ids.push_back(marker);
    ids.insert(ids.end(), tokens.begin(), tokens.end());
  };
  if (system.empty()) system = default_system_text(chat_template);
  if (!system.empty()) {
    add(*start, "system\n" + system);
    add(*end, "\n");
  }
  add(*start, "user\n" + user);
  add(*end, "\n");
  add(*start, "assistant\n");
  return ids;
}

std::set<int64_t> stop_tokens(const std::filesystem::path& folder) {
  std::set<int64_t> ids;
  for (const char* file : {"config.json", "generation_config.json"}) {
    for (const Config& id : Config::if_present(folder / file)["eos_token_id"].items()) {
      ids.insert(id.integer(0, INT64_MAX));
    }
  }
  return ids;
}
