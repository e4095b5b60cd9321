// The command `serve`. Its shared libraries would slow the start of every other, and may be absent. So the program is
// linked twice: mindc-serve has the server (serve/listen.cpp), and mindc hands over to it (hand_over.cpp).
#pragma once

#include <algorithm>

#include "arguments.h"

namespace mindc {

/// Returns after SIGTERM or SIGINT.
void serve(const Arguments& arguments, mind::TensorProgram (*load)(const Arguments&));

/// For the runtime: a server stops what no client waits for any more. It holds for the compiler too, so it is not
/// short.
inline int64_t computation_limit_ms(const Arguments& arguments) {
  return arguments.command == Arguments::Command::serve ? std::max<int64_t>(arguments.server.timeout_ms, 60'000) : 0;
}

}  // namespace mindc
