// The module that compiles LLVM IR to object files, and links those into the process with ORC.
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include <cmath>
#include <cstring>
#include <stdexcept>

#include "modules/boundary.h"
#include "modules/llvm/compile.h"

namespace mind::modules {
namespace {

namespace orc = llvm::orc;

/// One object file in memory. Each has a session of its own, so threads share nothing, and names may repeat.
class LinkedObject {
 public:
  LinkedObject() {
    session_.setErrorReporter([this](llvm::Error error) { log_ += toString(std::move(error)) + "\n"; });
  }
  ~LinkedObject() { consumeError(session_.endSession()); }

  void* link(MindBytes object, const char* name) {
    orc::JITDylib& library = session_.createBareJITDylib("kernel");
    check(library.define(orc::absoluteSymbols(runtime())));
    check(linker_.add(library, llvm::MemoryBuffer::getMemBufferCopy({object.data, object.size})));
    return value_of(session_.lookup({&library}, name)).getAddress().toPtr<void*>();
  }

 private:
  void check(llvm::Error error) const {
    if (error) throw std::runtime_error(log_ + toString(std::move(error)));
  }

  template <class T>
  T value_of(llvm::Expected<T> result) const {
    check(result.takeError());
    return std::move(*result);
  }

  /// All that a kernel may call. The C library's `fma` is exact where the processor has none.
  orc::SymbolMap runtime() {
    orc::SymbolMap symbols;
    const auto add = [&](const char* name, auto* function) {
      symbols[session_.intern(name)] = {orc::ExecutorAddr::fromPtr(function), llvm::JITSymbolFlags::Callable};
    };
    add("fmaf", &fmaf);
    add("fma", static_cast<double (*)(double, double, double)>(fma));
    add("memcpy", &memcpy);
    add("memmove", &memmove);
    add("memset", &memset);
    return symbols;
  }

  std::string log_;
  orc::ExecutionSession session_{
      value_of(orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
  orc::ObjectLinkingLayer linker_{session_};
};

bool compile(MindBytes source, const char* processor, MindSink sink) {
  return answer(sink, [&] { return compile_object({source.data, source.size}, processor); });
}

void* link_object(MindBytes object, const char* name, void** handle, MindSink log) {
  void* entry = nullptr;
  answer(log, [&] {
    std::unique_ptr<LinkedObject, UnlessAbandoned> linked(new LinkedObject);
    entry = linked->link(object, name);
    *handle = linked.release();
    return "";
  });
  return entry;
}

void unlink_object(void* handle) { delete static_cast<LinkedObject*>(handle); }

}  // namespace

extern "C" const MindModule mind_module{mind_module_version, compile, link_object, unlink_object};

}  // namespace mind::modules
