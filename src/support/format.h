// Text formatting that ignores the locale.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace mind::support {

/// Out of line, so that one file instantiates fmt's machinery for all.
std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Arguments>
std::string text(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

/// Throws an `E` with a formatted message.
template <class E, class... Arguments>
[[noreturn]] void fail(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  throw E(format_arguments(pattern, fmt::make_format_args(arguments...)));
}

template <class Range, class Show>
std::string join(const Range& items, std::string_view separator, Show show) {
  std::string result;
  bool first = true;
  for (const auto& item : items) {
    if (!first) result += separator;
    result += show(item);
    first = false;
  }
  return result;
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  return join(items, separator, [](const auto& item) { return text("{}", item); });
}

}  // namespace mind::support
