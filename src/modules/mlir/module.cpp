// The module that lowers MLIR to LLVM IR, which the other module then compiles and links.
//
// MLIR's ExecutionEngine is that same translation in front of ORC, but it can't serve a cache: it loads no object file,
// and gives one up only through a file writer that takes over the process's signal handlers.
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>
#include <mlir-c/Dialect/Arith.h>
#include <mlir-c/Dialect/Func.h>
#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Dialect/Math.h>
#include <mlir-c/Dialect/SCF.h>
#include <mlir-c/Dialect/Vector.h>
#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h>
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Export.h>

#include <stdexcept>

#include "modules/boundary.h"

namespace mind::modules {
namespace {

class Lowering {
 public:
  Lowering() {
    // By the C interface, as the dialects' own headers take half a minute to compile.
    for (const MlirDialectHandle dialect :
         {mlirGetDialectHandle__func__(), mlirGetDialectHandle__scf__(), mlirGetDialectHandle__arith__(),
          mlirGetDialectHandle__math__(), mlirGetDialectHandle__vector__(), mlirGetDialectHandle__llvm__()}) {
      mlirDialectHandleRegisterDialect(dialect, {&context_});
    }
    mlir::registerBuiltinDialectTranslation(context_);
    mlir::registerLLVMDialectTranslation(context_);
    passes_.addPass(mlir::createConvertSCFToCFPass());
    passes_.addPass(mlir::createConvertVectorToLLVMPass());
    passes_.addPass(mlir::createConvertMathToLLVMPass());
    passes_.addPass(mlir::createArithToLLVMConversionPass());
    passes_.addPass(mlir::createConvertFuncToLLVMPass());
    passes_.addPass(mlir::createReconcileUnrealizedCastsPass());
  }

  std::string run(MindBytes source) {
    sources_.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy({source.data, source.size}, "kernel.mlir"), {});
    module_ = mlir::parseSourceFile<mlir::ModuleOp>(sources_, &context_);
    if (module_ && succeeded(passes_.run(*module_))) translated_ = translateModuleToLLVMIR(*module_, llvm_context_);
    if (!translated_) throw std::runtime_error(log_);
    std::string text;
    llvm::raw_string_ostream(text) << *translated_;
    return text;
  }

 private:
  /// Kernels are compiled in parallel already, and a pool's threads would be missing after a fork.
  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
  std::string log_;
  llvm::raw_string_ostream log_stream_{log_};
  llvm::SourceMgr sources_;
  mlir::SourceMgrDiagnosticHandler handler_{sources_, &context_, log_stream_};
  mlir::PassManager passes_{&context_};
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  llvm::LLVMContext llvm_context_;
  std::unique_ptr<llvm::Module> translated_;
};

bool lower(MindBytes source, const char*, MindSink sink) {
  return answer(sink, [&] {
    const std::unique_ptr<Lowering, UnlessAbandoned> lowering(new Lowering);
    return lowering->run(source);
  });
}

}  // namespace

extern "C" const MindModule mind_module{mind_module_version, lower, nullptr, nullptr};

}  // namespace mind::modules
