#include "device/cpu/llvm_backend.h"

#include <vector>

#include "device/cpu/module.h"
#include "device/cpu/thread_pool.h"
#include "mind/error.h"
#include "support/file.h"
#include "support/format.h"

namespace mind::device::cpu {
namespace {

using Language = uop::Target::Language;

class ModuleBackend final : public Backend {
 public:
  /// The modules lower a kernel in turn, and the last one links it.
  ModuleBackend(Language language, Processor processor, const std::vector<std::string>& modules)
      : processor_(std::move(processor)), identity_(processor_.name + "\n" + hardware_identity()) {
    processor_.target.language = language;
    for (const std::string& name : modules) {
      const std::filesystem::path file = find_module(name);
      modules_.emplace_back(file);
      identity_ += "\n" + support::file_identity(file);
    }
  }

  const uop::Target& target() const override { return processor_.target; }
  std::string extension() const override { return target().language == Language::mlir ? "mlir" : "ll"; }
  std::string identity() const override { return identity_; }

  std::string compile(const Source& source) const override {
    std::string code = source.text;
    for (const Module& module : modules_) code = module.lower(code, processor_.name);
    return code;
  }

  std::shared_ptr<const Kernel> load(const Source& source, const std::string& binary) const override {
    const std::shared_ptr<void> code = modules_.back().link(binary, source.name);
    return make_kernel(reinterpret_cast<Entry*>(code.get()), source.scratch_bytes, code);
  }

 private:
  Processor processor_;
  std::string identity_;
  std::vector<Module> modules_;
};

}  // namespace

std::unique_ptr<Backend> make_llvm_backend(const Processor& processor) {
  return std::make_unique<ModuleBackend>(Language::llvm, processor, std::vector<std::string>{"llvm"});
}

std::unique_ptr<Backend> make_mlir_backend(const Processor& processor) {
  return std::make_unique<ModuleBackend>(Language::mlir, processor, std::vector<std::string>{"mlir", "llvm"});
}

}  // namespace mind::device::cpu
