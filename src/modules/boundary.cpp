#include "modules/boundary.h"

#include <llvm/Support/ErrorHandling.h>

#include <future>
#include <mutex>
#include <stdexcept>

/// The linker sends every registration of a static object's destructor here, so none runs. The destructors of the
/// program's globals, and threads that outlive `main`, may still compile.
extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }  // NOLINT(bugprone-reserved-identifier)

namespace mind::modules {
namespace {

thread_local bool abandoning = false;

[[noreturn]] void abandon(void*, const char* reason, bool) {
  abandoning = true;
  throw std::runtime_error(std::string("fatal error in LLVM: ") + reason);
}

void send(MindSink sink, std::string_view bytes) { sink.receive(sink.context, {bytes.data(), bytes.size()}); }

}  // namespace

bool is_abandoning() { return abandoning; }

bool answer(MindSink sink, const std::function<std::string()>& work) noexcept {
  static std::once_flag installed;
  std::call_once(installed, [] {
    llvm::install_fatal_error_handler(abandon);
    llvm::install_bad_alloc_error_handler(abandon);
  });
  try {
    // A new thread, as this one's thread-local objects are gone once the process exits, and a fatal error spoils them.
    send(sink, std::async(std::launch::async, work).get());
    return true;
  } catch (const std::exception& error) {
    send(sink, error.what());
    return false;
  }
}

}  // namespace mind::modules
