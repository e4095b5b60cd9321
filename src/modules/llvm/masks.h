// Masked accesses on processors that have no quick instruction for them.
#pragma once

#include <llvm/IR/PassManager.h>

namespace mind::modules {

/// LLVM would test each lane in turn. Most masks are full, so a load or a store first tests for that; and a gather
/// reads every lane, sending those that are masked off to a place that is safe to read.
struct ShortcutMasks : llvm::PassInfoMixin<ShortcutMasks> {
  static llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager& analyses);
};

}  // namespace mind::modules
