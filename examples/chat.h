// What a model's folder says about how its texts begin and end.
#pragma once

#include <mind/tokenizer.h>

#include <filesystem>
#include <set>
#include <string>
#include <vector>

/// Empty unless it is an instruct model.
std::string chat_template(const std::filesystem::path& folder);

/// A user's turn in ChatML, and the opening of the answer. Without a `system` text, it has the template's own.
std::vector<int64_t> encode_chat(const mind::Tokenizer& tokenizer, const std::string& chat_template, std::string system,
                                 const std::string& user);

std::set<int64_t> stop_tokens(const std::filesystem::path& folder);
