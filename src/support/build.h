// Which build of which file this code is part of.
#pragma once

#include <string>

namespace mind::support {

struct Build {
  /// The path of the program or the shared library.
  std::string file;
  /// The linker's hash of all of that file; empty if it was asked for none.
  std::string id;
};

Build this_build();

}  // namespace mind::support
