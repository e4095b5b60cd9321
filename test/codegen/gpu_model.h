// Runs a lowered kernel as a GPU would, and throws for what a GPU would get wrong silently, or only now and then:
// a stray or misaligned access, a race between threads, a barrier or a shuffle that only some threads reach.
#pragma once

#include <span>
#include <vector>

#include "codegen/program.h"

namespace mind::property {

struct Launch {
  int64_t blocks;
  /// For each slot.
  std::vector<std::vector<uop::Bits>*> buffers;
  std::vector<uop::Bits> numbers;
  std::span<const int64_t> symbols;
};

void run_on_model(const codegen::Program& program, const Launch& launch);

}  // namespace mind::property
