#include "device/cpu/module.h"

#include <algorithm>
#include <vector>

#include "mind/error.h"
#include "support/float_scope.h"
#include "support/fork_safe_mutex.h"
#include "support/format.h"
#include "support/library.h"

extern "C" const char mind_module_folder[];

namespace mind::device::cpu {
namespace {

using std::filesystem::path;

std::vector<path> module_folders() {
  std::vector<path> folders;
  std::error_code ignored;
  const path program = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  const path own = support::file_of_code(reinterpret_cast<const void*>(&module_folders)).parent_path();
  for (const path& folder : {program, own, own / "mind", own / mind_module_folder}) {
    const bool known = std::ranges::any_of(folders, [&](const path& other) { return other / "" == folder / ""; });
    if (folder.is_absolute() && !known) folders.push_back(folder);
  }
  return folders;
}

/// One call into a module. A fork waits for it, as LLVM has locks of its own; and LLVM folds some constants with the
/// host's arithmetic.
class ModuleCall {
 public:
  MindSink sink() {
    return {&answer_,
            [](void* answer, MindBytes bytes) { static_cast<std::string*>(answer)->assign(bytes.data, bytes.size); }};
  }
  const std::string& answer() const { return answer_; }

 private:
  support::ForkSafeMutex running_;
  const std::lock_guard<std::mutex> lock_{running_};
  const support::StrictFloatScope strict_;
  std::string answer_;
};

}  // namespace

path find_module(const std::string& name) {
  const std::string file = support::text("libmind_{}.so", name);
  const std::vector<path> folders = module_folders();
  for (const path& folder : folders) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(folder / file, ignored)) return folder / file;
  }
  support::fail<DeviceError>(
      "{} is in none of {}. Copy it beside the program, or install {} and build MIND again", file,
      support::join(folders, ", ", [](const path& folder) { return folder.native(); }),
      name == "mlir" ? "MLIR 19 (apt install llvm-19-dev libmlir-19-dev)" : "LLVM 19 (apt install llvm-19-dev)");
}

Module::Module(const path& file) {
  // A module is linked so that it is never unloaded.
  const support::Library library = support::Library::open(file);
  functions_ = library.function<const MindModule>("mind_module");
  if (functions_->version == mind_module_version) return;
  support::fail<DeviceError>("{} is from another release of MIND: its interface has version {}, not {}", file.native(),
                             functions_->version, mind_module_version);
}

std::string Module::lower(const std::string& source, const std::string& processor) const {
  ModuleCall call;
  if (!functions_->lower({source.data(), source.size()}, processor.c_str(), call.sink()))
    throw CompileError(call.answer());
  return call.answer();
}

std::shared_ptr<void> Module::link(const std::string& object, const std::string& name) const {
  ModuleCall call;
  void* handle = nullptr;
  void* entry = functions_->link({object.data(), object.size()}, name.c_str(), &handle, call.sink());
  if (entry == nullptr) throw CompileError(call.answer());
  return {entry, [unlink = functions_->unlink, handle](void*) { unlink(handle); }};
}

}  // namespace mind::device::cpu
