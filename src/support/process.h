// Finding and running other programs, without a shell.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/stop.h"

namespace mind::support {

/// The absolute path of an executable file. A name without a slash is sought on PATH.
std::optional<std::filesystem::path> find_program(const std::string& name);

struct Outcome {
  /// The exit status, or 128 plus a fatal signal. Unknown where the host ignores SIGCHLD or reaps children itself.
  std::optional<int> status;
  /// Standard output and standard error together.
  std::string output;
};

/// Runs the program at the path `command[0]` to its end. Throws Error if it can't start.
/// Once `stop` is due, it kills the program.
Outcome run_program(const std::vector<std::string>& command, const Stop& stop = {});

}  // namespace mind::support
