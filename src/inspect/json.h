// Pieces of JSON text. The files here are laid out by hand, a record to a line, so that `diff` and `grep` work on them.
#pragma once

#include <string>
#include <vector>

#include "support/format.h"

namespace mind::inspect {

/// With its quotes. It is safe inside a page's script too. What is not UTF-8 is replaced.
std::string json_string(std::string_view text);

template <class Range, class Show>
std::string json_list(const Range& items, Show show, std::string_view separator = ", ") {
  return "[" + support::join(items, separator, show) + "]";
}

inline std::string json_strings(const std::vector<std::string>& texts) { return json_list(texts, json_string); }

}  // namespace mind::inspect
