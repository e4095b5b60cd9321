// The PTX of each Machine node, which CUDA C++ has as inline assembly.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "codegen/program.h"
#include "uop/target.h"

namespace mind::codegen {

/// One source of the node, or memory and an address in it.
using MachineOperand = std::span<Instruction* const>;

std::vector<MachineOperand> operands_of(const Instruction& machine);

/// `operands` and `result` are spelled as the language has them; a run of registers is in braces.
std::string assembly(const uop::UOp& machine, const std::vector<std::string>& operands, const std::string& result,
                     const uop::Target& target);

/// Workgroup memory beyond this is not declared, but asked for at the launch.
inline constexpr int64_t most_declared_bytes = 48 << 10;

inline int64_t dynamic_bytes(const Program& program) {
  const int64_t bytes = program.scratch_bytes[static_cast<size_t>(uop::Space::workgroup)];
  return bytes > most_declared_bytes ? bytes : 0;
}

}  // namespace mind::codegen
