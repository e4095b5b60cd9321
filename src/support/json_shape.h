// Measuring JSON before a parser gets it, since that would take memory and stack for all of it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mind::support {

struct JsonLimits {
  size_t bytes;
  int levels;
  size_t values;
};

/// Says which limit the text is beyond, as in "it is nested more than 16 deep".
std::optional<std::string> find_excess(std::string_view json, const JsonLimits& limits);

}  // namespace mind::support
