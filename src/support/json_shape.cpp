#include "support/json_shape.h"

#include "support/format.h"

namespace mind::support {

/// Up to its first fault, where a parser stops, any text is cut into strings and the rest as the parser would cut it.
std::optional<std::string> find_excess(std::string_view json, const JsonLimits& limits) {
  if (json.size() > limits.bytes) return text("it is longer than {} bytes", limits.bytes);
  size_t values = 1;
  int64_t level = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char next = json[i];
    if (next == '\\') ++i;
    if (next == '"') in_string = !in_string;
    if (in_string) continue;
    const bool opens = next == '[' || next == '{';
    level += opens ? 1 : next == ']' || next == '}' ? -1 : 0;
    values += opens || next == ',' ? 1 : 0;
    if (level > limits.levels) return text("it is nested more than {} deep", limits.levels);
    if (values > limits.values) return text("it has more than {} values", limits.values);
  }
  return {};
}

}  // namespace mind::support
