#include "inspect/json.h"

#include <nlohmann/json.hpp>

namespace mind::inspect {

std::string json_string(std::string_view text) {
  std::string safe;
  for (const char letter : nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {
    letter == '<' ? safe += "\\u003c" : safe += letter;
  }
  return safe;
}

}  // namespace mind::inspect
