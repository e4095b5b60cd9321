#include "aot/c_text.h"

#include <algorithm>
#include <set>

#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind::aot {
namespace {

using support::text;

/// The least that every compiler tells apart is 63 characters.
constexpr size_t longest_name = 40;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_in_words(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; }

/// The folder is on its user's include path, where NAME.h would hide these.
bool is_system_header(const std::string& name) {
  constexpr std::string_view headers =
      " alloca assert complex ctype dlfcn endian errno fcntl features fenv float inttypes limits locale math memory "
      "pthread sched setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib string strings threads "
      "time unistd wchar wctype webgpu ";
  return headers.find(" " + support::lowercase(name) + " ") != std::string_view::npos;
}

}  // namespace

std::string c_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    // A `?` may begin a trigraph, and a compiler warns of a `/*` in a comment.
    const bool is_plain = c >= ' ' && c <= '~' && std::string_view("\"\\?*").find(c) == std::string_view::npos;
    literal += is_plain ? std::string(1, c) : support::text("\\{:03o}", static_cast<unsigned char>(c));
  }
  return literal + '"';
}

std::vector<std::string> c_identifiers(const std::vector<std::string>& names) {
  std::vector<std::string> identifiers;
  std::set<std::string> taken;
  for (const std::string& name : names) {
    std::string stem;
    for (const char c : name.substr(0, longest_name)) {
      if (is_in_words(c) && c != '_') {
        stem += c;
      } else if (!stem.empty() && stem.back() != '_') {
        stem += '_';
      }
    }
    if (stem.ends_with('_')) stem.pop_back();
    stem = stem.empty() ? std::to_string(identifiers.size()) : support::lowercase(stem);
    std::string identifier = stem;
    for (int copy = 2; !taken.insert(identifier).second; ++copy) identifier = text("{}_{}", stem, copy);
    identifiers.push_back(identifier);
  }
  return identifiers;
}

std::string uppercase(std::string text) {
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

Naming::Naming(std::string name) : name_(std::move(name)) {
  if (!is_letter(name_[0]) || !std::ranges::all_of(name_, is_in_words) || name_.size() > longest_name) {
    support::fail<Error>(
        "the name of a build must be a letter and then up to {} letters, digits and underscores, not {}",
        longest_name - 1, c_literal(name_));
  }
  if (is_system_header(name_)) support::fail<Error>("a build cannot be named '{}', as a system header is", name_);
}

std::string Naming::fill(std::string_view pattern, const std::map<std::string, std::string>& values) const {
  constexpr size_t word = std::string_view("model").size();
  std::string filled;
  while (!pattern.empty()) {
    size_t used = 1;
    if (pattern.starts_with("model_") || pattern.starts_with("model.") || pattern.starts_with("MODEL_")) {
      filled += pattern[0] == 'm' ? name_ : uppercase(name_);
      used = word;
    } else if (pattern[0] == '@') {
      used = pattern.find('@', 1) + 1;
      filled += values.at(std::string(pattern.substr(1, used - 2)));
    } else {
      filled += pattern[0];
    }
    pattern.remove_prefix(used);
  }
  return filled;
}

std::string Naming::fill_template(std::string_view file, const std::map<std::string, std::string>& values) const {
  static const auto& templates = *new std::map<std::string_view, std::string_view>{
#include "aot/templates.inc"
  };
  return fill(templates.at(file), values);
}

}  // namespace mind::aot
