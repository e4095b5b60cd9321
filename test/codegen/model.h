// Runs a lowered kernel, and throws for what hardware would get wrong silently, or only now and then: a stray or
// misaligned access, a race between threads or cores, a barrier or a shuffle that only some threads reach.
#pragma once

#include <span>
#include <vector>

#include "codegen/program.h"
#include "property/case.h"

namespace mind::property {

struct Launch {
  /// Workgroups, or cores.
  int64_t blocks;
  bool needs_alignment;
  /// For each slot.
  std::vector<std::vector<uop::Bits>*> buffers;
  std::vector<uop::Bits> numbers;
  std::vector<int64_t> symbols;
  int subgroup_size = 1;
  /// As on Vulkan, where the remainder of a negative number is undefined.
  bool only_words = false;
};

void run_on_model(const codegen::Program& program, const Launch& launch);

/// Runs every kernel of the case, and compares the outputs with the interpreter's.
void check_on_model(const Case& test, const uop::Target& target, const exec::Optimizer& optimize = codegen::optimize);

}  // namespace mind::property
