// What this machine's processor can do.
#pragma once

#include <string>

#include "uop/target.h"

namespace mind::device::cpu {

/// Its `architecture` lists, between spaces, the features that bear on code generation: `x86-64 avx2 fma`.
uop::Target host_target();

/// What a backend compiles for: the host, or any processor whose instructions the host has.
struct Processor {
  /// As compilers call it: `native`, `x86-64-v3`.
  std::string name;
  uop::Target target;
};

inline Processor host_processor() { return {"native", host_target()}; }

/// Differs between any two processors for which a compiler's `native` differs.
std::string hardware_identity();

}  // namespace mind::device::cpu
