// What a build is for, from its options alone: only `native` asks this machine.
#pragma once

#include <string>
#include <vector>

#include "mind/ahead_of_time.h"
#include "uop/target.h"

namespace mind::aot {

struct Platform {
  enum Kind : uint8_t { cpu, cuda, hip, webgpu } kind;
  /// `cpu (x86-64-v3)`
  std::string description;
  uop::Target target;
  /// Of an x86-64 processor, beyond those that all have, as compilers call them.
  std::vector<std::string> features = {};
};

/// Throws DeviceError, listing the choices.
Platform platform_for(const AheadOfTimeOptions& options);

}  // namespace mind::aot
