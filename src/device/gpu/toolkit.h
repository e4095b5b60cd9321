// A vendor's toolkit, opened at run time: its libraries, and its compiler of C++.
#pragma once

#include <string>
#include <vector>

#include "device/gpu/module_backend.h"
#include "support/library.h"

namespace mind::device::gpu {

/// Tries every name in each folder in turn; an empty folder stands for the loader's own. Throws DeviceError.
support::Library open_first(const std::vector<std::string>& folders, const std::vector<std::string>& names);

/// NVRTC or hiprtc, whose functions differ only in their prefix. Neither needs a GPU. Thread-safe.
class RuntimeCompiler {
 public:
  /// Throws DeviceError if the library is not that compiler.
  RuntimeCompiler(Api api, support::Library library);

  /// With its version.
  const std::string& name() const { return name_; }
  /// To PTX, or to a code object. The kernel may have either linkage. Throws CompileError with the log.
  Code compile(const Source& source, const std::vector<std::string>& options) const;

  /// Of the function without its prefix. Throws DeviceError if it fails.
  template <class... Parameters>
  void call(const std::string& function, Parameters... arguments) const {
    check(call_unchecked(function, arguments...), function);
  }

 private:
  using Program = struct OpaqueProgram*;

  template <class... Parameters>
  int call_unchecked(const std::string& function, Parameters... arguments) const {
    return library_.function<int(Parameters...)>(prefix() + function)(arguments...);
  }
  void check(int result, const std::string& function) const;
  std::string prefix() const { return api_ == Api::cuda ? "nvrtc" : "hiprtc"; }
  std::string output(Program program, const std::string& kind) const;

  Api api_;
  support::Library library_;
  std::string name_;
};

}  // namespace mind::device::gpu
