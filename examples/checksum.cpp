#include "checksum.h"

#include <iomanip>
#include <span>
#include <sstream>

std::string checksum(const std::vector<mind::Tensor>& tensors) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const mind::Tensor& tensor : tensors) {
    const std::vector<float> values = tensor.to_vector<float>();
    for (const std::byte byte : std::as_bytes(std::span(values))) {
      hash = (hash ^ std::to_integer<uint64_t>(byte)) * 0x100000001b3;
    }
  }
  std::ostringstream text;
  text << std::hex << std::setfill('0') << std::setw(16) << hash;
  return text.str();
}
