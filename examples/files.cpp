#include "files.h"

#include <mind/error.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

using Json = nlohmann::json;

namespace {

/// The text's tree takes up to a hundred bytes for each value.
void check_structure(const std::filesystem::path& path, const std::string& json) {
  constexpr int most_values = 1 << 21, most_levels = 64;
  int values = 1, level = 0;
  bool quoted = false;
  for (size_t i = 0; i < json.size() && values <= most_values && level <= most_levels; ++i) {
    switch (json[i]) {
      case '\\': ++i; break;
      case '"': quoted = !quoted; break;
      case '[':
      case '{': level += !quoted; [[fallthrough]];
      case ',': values += !quoted; break;
      case ']':
      case '}': level -= !quoted; break;
      default: break;
    }
  }
  const auto refuse = [&](int limit, const char* things) {
    throw mind::FormatError(path.string() + " has more than " + std::to_string(limit) + things);
  };
  if (values > most_values) refuse(most_values, " values");
  if (level > most_levels) refuse(most_levels, " levels of nesting");
}

}  // namespace

std::string read_file(const std::filesystem::path& path, size_t most_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 1 << 14> chunk; file.read(chunk.data(), chunk.size()).gcount() > 0;) {
    if (text.size() + file.gcount() > most_bytes) {
      throw mind::FormatError(path.string() + " is longer than " + std::to_string(most_bytes) + " bytes");
    }
    text.append(chunk.data(), file.gcount());
  }
  if (!file.eof()) throw mind::Error("cannot read " + path.string() + ": " + std::strerror(errno));
  return text;
}

void write_file(const std::filesystem::path& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text << std::flush)) throw mind::Error("cannot write " + path.string() + ": " + std::strerror(errno));
}

Config::Config(const std::filesystem::path& path) : path_(path) {
  const std::string json = read_file(path, most_setting_bytes);
  check_structure(path, json);
  try {
    value_ = std::make_shared<const Json>(Json::parse(json));
  } catch (const Json::exception& error) {
    throw mind::FormatError(path.string() + " is not valid JSON: " + error.what());
  }
}

Config::Config(std::shared_ptr<const Json> value, std::filesystem::path path, std::string name)
    : value_(std::move(value)), path_(std::move(path)), name_(std::move(name)) {}

Config Config::if_present(const std::filesystem::path& path) {
  return std::filesystem::exists(path) ? Config(path) : Config(std::make_shared<const Json>(), path, "");
}

Config::operator bool() const { return !value_->is_null(); }

Config Config::operator[](const std::string& key) const {
  static const Json absent;
  return {{value_, value_->contains(key) ? &value_->at(key) : &absent}, path_, name_.empty() ? key : name_ + "." + key};
}

std::vector<Config> Config::items() const {
  std::vector<Config> all;
  for (const Json& item : *value_) all.push_back({{value_, &item}, path_, name_});
  return all;
}

template <class T>
T Config::get(bool fits, const char* kind, const std::optional<T>& fallback) const {
  if (fits) return value_->get<T>();
  if (!*this && fallback) return *fallback;
  refuse(std::string("but should be ") + kind);
}

int64_t Config::integer(int64_t least, int64_t most) const {
  const auto value = get<int64_t>(value_->is_number_integer(), "a whole number", {});
  if (value < least || value > most) refuse("but should be " + std::to_string(least) + " to " + std::to_string(most));
  return value;
}

int64_t Config::size(std::optional<int64_t> fallback) const {
  return !*this && fallback ? *fallback : integer(1, 1 << 24);
}

double Config::number(std::optional<double> fallback) const { return get(value_->is_number(), "a number", fallback); }

bool Config::flag(bool fallback) const { return get<bool>(value_->is_boolean(), "true or false", fallback); }

std::string Config::text(const std::optional<std::string>& fallback) const {
  return get(value_->is_string(), "a string", fallback);
}

void Config::require(const std::string& supported) const {
  if (*this && *value_ != Json::parse(supported)) refuse("but only " + supported + " is supported");
}

void Config::refuse(const std::string& complaint) const {
  const std::string shown = !*this ? "missing" : value_->is_primitive() ? value_->dump() : value_->type_name();
  throw mind::FormatError(path_.string() + ": " + name_ + " is " + shown + ", " + complaint);
}
