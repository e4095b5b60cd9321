// The text of what only a stream can print.
#pragma once

#include <sstream>
#include <string>

namespace mind::support {

template <class T>
std::string printed(const T& value) {
  std::ostringstream stream;
  stream << value;
  return stream.str();
}

}  // namespace mind::support
