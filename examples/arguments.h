// The examples' command lines.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

/// One argument, bound to the variable that holds its default. Its usage is `NAME`, which is required and goes by
/// position, or `--option VALUE`, or `--flag`.
struct Argument {
  Argument(std::string form, bool& flag, std::string meaning);
  Argument(std::string form, std::string& text, std::string meaning);
  Argument(std::string form, std::filesystem::path& path, std::string meaning);
  Argument(std::string form, double& number, std::string meaning, double least = 0);
  Argument(std::string form, int64_t& number, std::string meaning, int64_t least = 1);
  Argument(std::string form, uint64_t& number, std::string meaning);

  /// One of some names, of which the first is the default.
  template <class T>
  Argument(std::string form, T& value, std::string meaning, std::vector<std::pair<std::string, T>> choices)
      : usage(std::move(form)), help(std::move(meaning)), initial(choices.front().first) {
    value = choices.front().second;
    for (const auto& choice : choices) takes += (takes.empty() ? "" : " or ") + choice.first;
    help += ": " + takes;
    read = [&value, choices](const std::string& given) {
      for (const auto& [name, chosen] : choices) {
        if (name != given) continue;
        value = chosen;
        return true;
      }
      return false;
    };
  }

  std::string usage, help, initial, takes;
  /// False if the text is not what the argument `takes`.
  std::function<bool(const std::string&)> read;
};

/// Exits with 0 after `--help`, and with 2 after wrong usage. All that follows `--` goes by position.
void parse_arguments(int argc, char** argv, const std::string& about, const std::vector<Argument>& arguments);
