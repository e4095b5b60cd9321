#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "serve.h"
#include "support/format.h"

// Weak, so that mindc-serve can have another.
[[gnu::weak]] void mindc::serve(const Arguments& arguments, mind::TensorProgram (* /*load*/)(const Arguments&)) {
  const std::filesystem::path server = std::filesystem::read_symlink("/proc/self/exe").replace_filename("mindc-serve");
  execv(server.c_str(), const_cast<char* const*>(arguments.words));
  mind::support::fail<mind::Error>(
      "cannot run {}: {}; it is built if pkg-config finds libcpp-httplib-dev, and for gRPC libgrpc++-dev",
      server.native(), std::strerror(errno));
}
