// A loadable module, as the library sees it.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "modules/interface.h"

namespace mind::device::cpu {

/// The file of the module `llvm` or `mlir`: beside the program, beside the shared library or in `mind` there, or where
/// it was built or installed. Loads nothing. Throws DeviceError, saying what to install.
std::filesystem::path find_module(const std::string& name);

/// Thread-safe, and stays loaded until the process ends.
class Module {
 public:
  /// Throws DeviceError.
  explicit Module(const std::filesystem::path& file);

  /// Both throw CompileError with the log.
  std::string lower(const std::string& source, const std::string& processor) const;
  /// Points at the function `name`, and keeps its code in memory.
  std::shared_ptr<void> link(const std::string& object, const std::string& name) const;

 private:
  const MindModule* functions_;
};

}  // namespace mind::device::cpu
