#include "inspect/json.h"

#include <nlohmann/json.hpp>

#include "support/atomic_file.h"

namespace mind::inspect {

std::string json_string(std::string_view text) {
  std::string safe;
  for (const char letter : nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {
    letter == '<' ? safe += "\\u003c" : safe += letter;
  }
  return safe;
}

void replace_file(const std::filesystem::path& path, std::string_view contents) {
  support::AtomicFile file(path);
  file.append(contents);
  file.commit();
}

}  // namespace mind::inspect
