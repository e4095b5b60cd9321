#include "modules/llvm/masks.h"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace mind::modules {
namespace {

/// The operands of llvm.masked.load, store and gather.
struct MaskedAccess {
  llvm::IntrinsicInst* call;

  bool is_store() const { return call->getIntrinsicID() == llvm::Intrinsic::masked_store; }
  bool is_gather() const { return call->getIntrinsicID() == llvm::Intrinsic::masked_gather; }
  llvm::Value* operand(unsigned position) const { return call->getArgOperand(position + (is_store() ? 1 : 0)); }
  llvm::Value* pointer() const { return operand(0); }
  llvm::Align alignment() const { return llvm::cast<llvm::ConstantInt>(operand(1))->getAlignValue(); }
  llvm::Value* mask() const { return operand(2); }
  /// What is stored, or what a load gives where it is masked off.
  llvm::Value* value() const { return call->getArgOperand(is_store() ? 0 : 3); }
  llvm::VectorType* type() const { return llvm::cast<llvm::VectorType>(value()->getType()); }
};

bool is_slow(const MaskedAccess& access, const llvm::TargetTransformInfo& machine) {
  llvm::VectorType* type = access.type();
  const llvm::Align alignment = access.alignment();
  if (access.is_gather()) {
    return !machine.isLegalMaskedGather(type, alignment) || machine.forceScalarizeMaskedGather(type, alignment);
  }
  if (!access.is_store()) return !machine.isLegalMaskedLoad(type, alignment);
  // AVX2's masked store is slow on some processors. Those that can mask single bytes have something better.
  return !machine.isLegalMaskedStore(type->getWithNewType(llvm::Type::getInt8Ty(type->getContext())), alignment);
}

void test_for_full_mask(const MaskedAccess& access) {
  llvm::IRBuilder<> builder(access.call);
  llvm::Instruction *full = nullptr, *partial = nullptr;
  llvm::SplitBlockAndInsertIfThenElse(builder.CreateAndReduce(access.mask()), access.call, &full, &partial);
  llvm::BasicBlock* after = access.call->getParent();
  access.call->moveBefore(partial);
  builder.SetInsertPoint(full);
  if (access.is_store()) {
    builder.CreateAlignedStore(access.value(), access.pointer(), access.alignment());
    return;
  }
  llvm::PHINode* loaded = llvm::PHINode::Create(access.type(), 2, "", after->begin());
  access.call->replaceAllUsesWith(loaded);
  loaded->addIncoming(builder.CreateAlignedLoad(access.type(), access.pointer(), access.alignment()),
                      full->getParent());
  loaded->addIncoming(access.call, partial->getParent());
}

void gather_every_lane(const MaskedAccess& access) {
  llvm::IRBuilder<> builder(access.call);
  llvm::Type* element = access.type()->getElementType();
  auto* zero = new llvm::GlobalVariable(*access.call->getModule(), element, true, llvm::GlobalValue::PrivateLinkage,
                                        llvm::Constant::getNullValue(element));
  llvm::Value* safe = builder.CreateVectorSplat(access.type()->getElementCount(), zero);
  llvm::Value* all = builder.CreateMaskedGather(
      access.type(), builder.CreateSelect(access.mask(), access.pointer(), safe), access.alignment());
  access.call->replaceAllUsesWith(builder.CreateSelect(access.mask(), all, access.value()));
  access.call->eraseFromParent();
}

}  // namespace

llvm::PreservedAnalyses ShortcutMasks::run(llvm::Function& function, llvm::FunctionAnalysisManager& analyses) {
  const llvm::TargetTransformInfo& machine = analyses.getResult<llvm::TargetIRAnalysis>(function);
  std::vector<MaskedAccess> slow;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    const MaskedAccess access{llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)};
    if (access.call == nullptr) continue;
    const bool masked =
        access.is_store() || access.is_gather() || access.call->getIntrinsicID() == llvm::Intrinsic::masked_load;
    if (masked && !llvm::isa<llvm::Constant>(access.mask()) && is_slow(access, machine)) slow.push_back(access);
  }
  for (const MaskedAccess& access : slow) (access.is_gather() ? gather_every_lane : test_for_full_mask)(access);
  return slow.empty() ? llvm::PreservedAnalyses::all() : llvm::PreservedAnalyses::none();
}

}  // namespace mind::modules
