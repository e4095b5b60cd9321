#include "modules/llvm/compile.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>

#include <array>
#include <stdexcept>

#include "modules/boundary.h"
#include "modules/llvm/masks.h"

namespace mind::modules {
namespace {

/// Kernels come vectorised, unrolled and with their invariants hoisted, so little is left to do before code generation.
constexpr const char* pipeline =
    "cgscc(inline),function(early-cse,simplifycfg,loop-mssa(loop-rotate,licm),div-rem-pairs)";

/// These analyses take quadratic time in an unrolled block with hundreds of accesses, and find nothing to gain there.
constexpr std::array options = {"mind", "-combiner-store-merging=false", "-combiner-tokenfactor-inline-limit=32",
                                "-dag-maps-huge-region=64"};

const llvm::Target& native_target() {
  static const llvm::Target& target = *[] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    llvm::cl::ParseCommandLineOptions(options.size(), options.data());
    std::string unused;
    return llvm::TargetRegistry::lookupTarget(llvm::sys::getProcessTriple(), unused);
  }();
  return target;
}

std::string host_features() {
  llvm::SubtargetFeatures features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) features.AddFeature(feature.first(), feature.second);
  return features.getString();
}

llvm::TargetMachine* make_machine(const std::string& processor) {
  // Asking the processor is slow in a virtual machine.
  static const std::string host = llvm::sys::getHostCPUName().str(), features = host_features();
  const bool native = processor == "native";
  llvm::TargetOptions strict;
  strict.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return native_target().createTargetMachine(llvm::sys::getProcessTriple(), native ? host : processor,
                                             native ? features : "", strict, llvm::Reloc::PIC_, llvm::CodeModel::Small);
}

class Compilation {
 public:
  explicit Compilation(const std::string& processor) : machine_(make_machine(processor)) {
    // Without a handler, LLVM prints an error and exits.
    context_.setDiagnosticHandlerCallBack(
        [](const llvm::DiagnosticInfo* diagnostic, void* log) {
          if (diagnostic->getSeverity() != llvm::DS_Error) return;
          llvm::DiagnosticPrinterRawOStream printer(*static_cast<llvm::raw_ostream*>(log));
          diagnostic->print(printer);
          printer << "\n";
        },
        &log_stream_);
  }

  std::string run(const std::string& source) {
    parse(source);
    optimize();
    return emit();
  }

 private:
  void throw_any_errors() const {
    if (!log_.empty()) throw std::runtime_error(log_);
  }

  void parse(const std::string& source) {
    llvm::SMDiagnostic error;
    module_ = llvm::parseAssemblyString(source, error, context_);
    if (module_) {
      llvm::verifyModule(*module_, &log_stream_);
    } else {
      error.print(nullptr, log_stream_, false);
    }
    throw_any_errors();
    module_->setTargetTriple(machine_->getTargetTriple().str());
    module_->setDataLayout(machine_->createDataLayout());
  }

  void optimize() {
    llvm::PassBuilder builder(machine_.get());
    builder.registerModuleAnalyses(modules_);
    builder.registerCGSCCAnalyses(cycles_);
    builder.registerFunctionAnalyses(functions_);
    builder.registerLoopAnalyses(loops_);
    builder.crossRegisterProxies(loops_, functions_, cycles_, modules_);
    llvm::ModulePassManager passes;
    llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
    passes.addPass(llvm::createModuleToFunctionPassAdaptor(ShortcutMasks()));
    passes.run(*module_, modules_);
  }

  std::string emit() {
    machine_->addPassesToEmitFile(emitter_, object_stream_, nullptr, llvm::CodeGenFileType::ObjectFile);
    emitter_.run(*module_);
    throw_any_errors();
    return std::string(object_);
  }

  std::string log_;
  llvm::raw_string_ostream log_stream_{log_};
  llvm::SmallString<0> object_;
  llvm::raw_svector_ostream object_stream_{object_};
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::Module> module_;
  llvm::LoopAnalysisManager loops_;
  llvm::FunctionAnalysisManager functions_;
  llvm::CGSCCAnalysisManager cycles_;
  llvm::ModuleAnalysisManager modules_;
  llvm::legacy::PassManager emitter_;
};

}  // namespace

std::string compile_object(const std::string& source, const std::string& processor) {
  const std::unique_ptr<Compilation, UnlessAbandoned> compilation(new Compilation(processor));
  return compilation->run(source);
}

}  // namespace mind::modules
