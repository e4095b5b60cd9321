// Keeps a module's failures from ending the process. Each module has a copy of LLVM to itself, so the handlers and
// options that it sets reach nobody else's.
#pragma once

#include <functional>
#include <string>

#include "modules/interface.h"

namespace mind::modules {

/// Sends the sink what `work` returns, or else the message of what it throws or of a fatal error in LLVM.
bool answer(MindSink sink, const std::function<std::string()>& work) noexcept;

/// Whether a fatal error is unwinding this thread. LLVM's own frames clean nothing up, so what they were using must
/// then be leaked.
bool is_abandoning();

/// The deleter for such things.
struct UnlessAbandoned {
  template <class T>
  void operator()(T* object) const {
    if (!is_abandoning()) delete object;
  }
};

}  // namespace mind::modules
