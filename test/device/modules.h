// Tests of the backends llvm and mlir, which a build may lack.
#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "device/cpu/cpu_device.h"
#include "mind/error.h"
#include "support/process.h"

namespace checks {

/// Those of the CPU backends that are present. Says which are skipped.
inline std::vector<std::string> present_backends(std::vector<std::string> names = {"llvm", "mlir"}) {
  std::erase_if(names, [](const std::string& name) {
    try {
      mind::device::cpu::check_backend_name(name);
      return false;
    } catch (const mind::DeviceError&) {
      MESSAGE("skipped: the CPU backend ", name, " is absent");
      return true;
    }
  });
  return names;
}

/// Whether all are on PATH. Says which are not.
inline bool has_programs(const std::vector<std::string>& names) {
  bool all = true;
  for (const std::string& name : names) {
    if (mind::support::find_program(name)) continue;
    MESSAGE("skipped: ", name, " is not on PATH");
    all = false;
  }
  return all;
}

/// Runs a program from PATH, which must succeed.
inline void run_tool(std::vector<std::string> command) {
  command[0] = mind::support::find_program(command[0]).value();
  const mind::support::Outcome outcome = mind::support::run_program(command);
  REQUIRE_MESSAGE(outcome.status == 0, command[0], ": ", outcome.output);
}

}  // namespace checks
