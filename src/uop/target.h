// What the compiler knows about a device. Plain data: passes decide by these fields, never by a device's name.
#pragma once

#include <cstdint>
#include <string>

namespace mind::uop {

struct Target {
  enum class Language : uint8_t { c, ptx };
  Language language = Language::c;
  /// The instruction set, as the backend names it: `sm_90`, or the features of a CPU.
  std::string architecture;

  /// Cores, or multiprocessors. It sizes tiles, and never changes a result.
  int processors = 1;
  /// Threads that run in step and can shuffle values: 1 on a CPU, which has no workgroups either.
  int subgroup_size = 1;
  int64_t workgroup_bytes = 0;

  /// The width of the vector unit; 0 where each thread computes scalars.
  int vector_bytes = 16;
  int vector_registers = 16;
  /// Of one core.
  int64_t level2_bytes = 512 << 10;
  /// The widest aligned load or store of a thread that computes scalars.
  int access_bytes = 16;

  bool has_workgroups() const { return subgroup_size > 1; }
};

}  // namespace mind::uop
