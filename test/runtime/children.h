// Programs that need a process of their own are skipped test cases, which this binary runs by starting itself again.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/file.h"
#include "support/process.h"

namespace checks {

/// Runs programs with a cache of their own, which starts empty.
struct Children {
  mind::support::TemporaryDirectory root;
  std::filesystem::path cache = root.path() / "cache";

  /// Returns all that it printed. `launcher` comes before the binary.
  std::string run(const std::string& program, const std::vector<std::string>& variables = {},
                  const std::vector<std::string>& launcher = {}) const {
    std::vector<std::string> command{"/usr/bin/env", "MIND_DEBUG=", "MIND_CACHE_DIR=" + cache.string()};
    command.insert(command.end(), variables.begin(), variables.end());
    command.insert(command.end(), launcher.begin(), launcher.end());
    command.insert(command.end(), {std::filesystem::read_symlink("/proc/self/exe"), "--no-skip",
                                   "--test-case=program: " + program, "--out=/dev/null"});
    const auto [status, output] = mind::support::run_program(command);
    return status == 0 ? output : "failed: " + output;
  }
};

inline bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

}  // namespace checks
