#include "files.h"

#include <mind/error.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

using Json = nlohmann::json;

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  file.peek();  // A folder opens, and fails only when it is read.
  if (!file) throw mind::Error("cannot read " + path.string() + ": " + std::strerror(errno));
  return {std::istreambuf_iterator<char>(file), {}};
}

void write_file(const std::filesystem::path& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text << std::flush)) throw mind::Error("cannot write " + path.string() + ": " + std::strerror(errno));
}

Config::Config(const std::filesystem::path& path) : path_(path) {
  try {
    value_ = std::make_shared<const Json>(Json::parse(read_file(path)));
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
