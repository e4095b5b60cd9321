#include "device/gpu/toolkit.h"

#include <atomic>
#include <cstdlib>
#include <filesystem>

#include "mind/error.h"
#include "support/format.h"

namespace mind::device::gpu {
namespace {

/// Set just before a compiler's own statics are destroyed, after which it fails in obscure ways.
std::atomic<bool> compilers_ended = false;

}  // namespace

support::Library open_first(const std::vector<std::string>& folders, const std::vector<std::string>& names) {
  std::optional<std::string> fault;
  for (const std::filesystem::path folder : folders) {
    for (const std::string& name : names) {
      const std::string path = folder / name;
      try {
        return support::Library::open(path);
      } catch (const DeviceError& error) {
        // One that is there but broken says more than all that are not.
        if (!fault && !std::string_view(error.what()).starts_with(path + ": cannot open")) fault = error.what();
      }
    }
  }
  throw DeviceError(fault.value_or(names[0] + " was not found"));
}

RuntimeCompiler::RuntimeCompiler(Api api, support::Library library) : api_(api), library_(std::move(library)) {
  int major = 0, minor = 0;
  call("Version", &major, &minor);
  name_ = support::text("{} {}.{}", prefix(), major, minor);
  (void)std::atexit([] { compilers_ended = true; });
}

void RuntimeCompiler::check(int result, const std::string& function) const {
  if (result == 0) return;
  const char* meaning = library_.function<const char*(int)>(prefix() + "GetErrorString")(result);
  support::fail<DeviceError>("{}{}: {}", prefix(), function, meaning);
}

std::string RuntimeCompiler::output(Program program, const std::string& kind) const {
  size_t size = 0;
  call("Get" + kind + "Size", program, &size);
  std::string bytes(size, '\0');
  if (size > 0) call("Get" + kind, program, bytes.data());
  return bytes;
}

Code RuntimeCompiler::compile(const Source& source, const std::vector<std::string>& options) const {
  if (compilers_ended) support::fail<DeviceError>("{} has shut down, as the process is exiting", prefix());
  const std::string file = source.name + (api_ == Api::cuda ? ".cu" : ".hip");
  Program program = nullptr;
  call("CreateProgram", &program, source.text.c_str(), file.c_str(), 0, nullptr, nullptr);
  const auto destroy = [this](Program finished) { call_unchecked("DestroyProgram", &finished); };
  const std::unique_ptr<OpaqueProgram, decltype(destroy)> owner(program, destroy);
  call("AddNameExpression", program, source.name.c_str());

  std::vector<const char*> words;
  for (const std::string& option : options) words.push_back(option.c_str());
  if (call_unchecked("CompileProgram", program, static_cast<int>(words.size()), words.data()) != 0) {
    throw CompileError(output(program, "ProgramLog").c_str());
  }
  const char* entry = nullptr;
  call("GetLoweredName", program, source.name.c_str(), &entry);
  return {entry, output(program, api_ == Api::cuda ? "PTX" : "Code")};
}

}  // namespace mind::device::gpu
