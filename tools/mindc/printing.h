// The lines that the commands print.
#pragma once

#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "mind/program.h"
#include "terminal.h"

namespace mindc {

/// All text but a tensor's elements goes through this, as it may hold names from the model.
template <class... Parts>
void print_line(const Parts&... parts) {
  std::ostringstream line;
  (line << ... << parts);
  std::cout << printable(line.str()) << '\n';
}

std::string counted(size_t count, const char* thing);
std::string as_duration(double seconds);
std::string as_size(double bytes);

/// How many there are, and how large.
void print_weights(const std::vector<mind::TensorSpec>& weights);

}  // namespace mindc
