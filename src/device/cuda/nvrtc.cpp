#include "device/cuda/nvrtc.h"

#include <vector>

#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"
#include "support/library.h"

namespace mind::device::cuda {
namespace {

using Program = struct OpaqueProgram*;

std::string toolkit_folder() { return support::environment("CUDA_HOME").value_or("/usr/local/cuda"); }

support::Library open_nvrtc() {
  std::string reason;
  for (const std::string& folder : {std::string(), toolkit_folder() + "/lib64/"}) {
    for (const char* name : {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"}) {
      try {
        return support::Library::open(folder + name);
      } catch (const DeviceError& error) {
        reason = error.what();
      }
    }
  }
  support::fail<DeviceError>("NVRTC was not found ({}); install the CUDA toolkit, or set CUDA_HOME", reason);
}

template <class... Parameters>
int call_unchecked(const char* name, Parameters... arguments) {
  static const support::Library& library = *new support::Library(open_nvrtc());
  return library.function<int(Parameters...)>(name)(arguments...);
}

template <class... Parameters>
void call(const char* name, Parameters... arguments) {
  if (const int result = call_unchecked(name, arguments...)) support::fail<DeviceError>("{}: error {}", name, result);
}

std::string text_of(Program program, const char* get_size, const char* get_text) {
  size_t size = 0;
  call(get_size, program, &size);
  std::string text(size, '\0');
  call(get_text, program, text.data());
  return text.substr(0, text.find('\0'));
}

class NvrtcBackend final : public Backend {
 public:
  explicit NvrtcBackend(const Backend& ptx) : ptx_(ptx) {}

  const uop::Target& target() const override { return ptx_.target(); }
  std::string extension() const override { return "cu"; }

  std::string identity() const override {
    int major = 0, minor = 0;
    call("nvrtcVersion", &major, &minor);
    return support::text("nvrtc {}.{} {}", major, minor, ptx_.identity());
  }

  std::string compile(const Source& source) const override {
    return ptx_.compile({source.name, compile_to_ptx(source, target().architecture)});
  }

  std::shared_ptr<const Kernel> load(const Source& source, const std::string& binary) const override {
    return ptx_.load(source, binary);
  }

 private:
  const Backend& ptx_;
};

}  // namespace

std::string compile_to_ptx(const Source& source, const std::string& architecture) {
  Program program = nullptr;
  call("nvrtcCreateProgram", &program, source.text.c_str(), (source.name + ".cu").c_str(), 0, nullptr, nullptr);
  const auto destroy = [](Program finished) { call_unchecked("nvrtcDestroyProgram", &finished); };
  const std::unique_ptr<OpaqueProgram, decltype(destroy)> owner(program, destroy);
  call("nvrtcAddNameExpression", program, source.name.c_str());

  const std::string target = "--gpu-architecture=compute_" + architecture.substr(architecture.find('_') + 1);
  const std::string headers = "--include-path=" + toolkit_folder() + "/include";
  const std::vector<const char*> options{target.c_str(), headers.c_str(), "--std=c++17", "--fmad=false"};
  if (call_unchecked("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data()) != 0) {
    throw CompileError(text_of(program, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog"));
  }

  const char* lowered = nullptr;
  call("nvrtcGetLoweredName", program, source.name.c_str(), &lowered);
  std::string ptx = text_of(program, "nvrtcGetPTXSize", "nvrtcGetPTX");
  const std::string entry = support::text(".entry {}(", lowered);
  const size_t position = ptx.find(entry);
  if (position == std::string::npos) support::fail<CompileError>("{} is no __global__ function", source.name);
  return ptx.replace(position, entry.size(), support::text(".entry {}(", source.name));
}

std::unique_ptr<Backend> make_nvrtc_backend(const Backend& ptx) { return std::make_unique<NvrtcBackend>(ptx); }

}  // namespace mind::device::cuda
