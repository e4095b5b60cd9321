#include "arguments.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <limits>
#include <sstream>

namespace {

template <class T>
std::string printed(T value) {
  std::ostringstream text;
  text << value;
  return text.str();
}

template <class T>
void bind_number(Argument& argument, T& number, T least) {
  constexpr T most = std::numeric_limits<T>::max();
  argument.initial = printed(number);
  argument.takes = std::is_integral_v<T> ? "a whole number from " + printed(least) + " to " + printed(most)
                                         : "a number from " + printed(least) + " up";
  argument.read = [&number, least](const std::string& text) {
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, number);
    return error == std::errc() && stop == end && number >= least && number <= most;
  };
}

template <class T>
auto assigning(T& variable) {
  return [&variable](const std::string& text) {
    variable = text;
    return true;
  };
}

bool is_option(const Argument& argument) { return argument.usage.starts_with("--"); }

std::string name_of(const Argument& argument) { return argument.usage.substr(0, argument.usage.find(' ')); }

std::string usage_of(const std::filesystem::path& program, const std::vector<Argument>& arguments) {
  std::string usage = "usage: " + program.filename().string();
  for (const Argument& argument : arguments) {
    const std::string item = is_option(argument) ? " [" + argument.usage + "]" : " " + argument.usage;
    const size_t column = usage.size() - (usage.rfind('\n') + 1);
    usage += column + item.size() > 100 ? "\n      " + item : item;
  }
  return usage + "\n";
}

[[noreturn]] void help(const std::string& usage, const std::string& about, const std::vector<Argument>& arguments) {
  size_t width = 0;
  for (const Argument& argument : arguments) width = std::max(width, argument.usage.size());
  std::cout << usage << '\n' << about << "\n\n" << std::left;
  for (const Argument& argument : arguments) {
    std::cout << "  " << std::setw(static_cast<int>(width)) << argument.usage << "  " << argument.help
              << (argument.initial.empty() ? "" : " (default " + argument.initial + ")") << '\n';
  }
  std::exit(0);
}

[[noreturn]] void refuse(const std::string& message, const std::string& usage) {
  std::cerr << "error: " << message << '\n' << usage;
  std::exit(2);
}

void read(const Argument& argument, const std::string& text, const std::string& usage) {
  if (!argument.read(text)) refuse(name_of(argument) + " takes " + argument.takes + ", not '" + text + "'", usage);
}

}  // namespace

Argument::Argument(std::string form, bool& flag, std::string meaning)
    : usage(std::move(form)), help(std::move(meaning)), read([&flag](const std::string&) { return flag = true; }) {}

Argument::Argument(std::string form, std::string& text, std::string meaning)
    : usage(std::move(form)), help(std::move(meaning)), initial(text), read(assigning(text)) {}

Argument::Argument(std::string form, std::filesystem::path& path, std::string meaning)
    : usage(std::move(form)), help(std::move(meaning)), initial(path.string()), read(assigning(path)) {}

Argument::Argument(std::string form, double& number, std::string meaning, double least)
    : usage(std::move(form)), help(std::move(meaning)) {
  bind_number(*this, number, least);
}

Argument::Argument(std::string form, int64_t& number, std::string meaning, int64_t least)
    : usage(std::move(form)), help(std::move(meaning)) {
  bind_number(*this, number, least);
}

Argument::Argument(std::string form, uint64_t& number, std::string meaning)
    : usage(std::move(form)), help(std::move(meaning)) {
  bind_number<uint64_t>(*this, number, 0);
}

void parse_arguments(int argc, char** argv, const std::string& about, const std::vector<Argument>& arguments) {
  const std::string usage = usage_of(argv[0], arguments);
  auto positional = std::ranges::find_if_not(arguments, is_option);
  bool options_ended = false;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (options_ended || !word.starts_with('-')) {
      if (positional == arguments.end()) refuse("unknown argument '" + word + "'", usage);
      read(*positional, word, usage);
      positional = std::find_if_not(positional + 1, arguments.end(), is_option);
    } else if (word == "--") {
      options_ended = true;
    } else if (word == "--help" || word == "-h") {
      help(usage, about, arguments);
    } else {
      const auto option = std::ranges::find(arguments, word, name_of);
      if (option == arguments.end()) refuse("unknown argument '" + word + "'", usage);
      if (option->usage != word && ++i == argc) refuse(word + " needs a value", usage);
      read(*option, argv[i], usage);
    }
  }
  if (positional != arguments.end()) refuse(positional->usage + " is missing", usage);
}
