#include "device/cuda/nvrtc.h"

#include <algorithm>

#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind::device::cuda {
namespace {

std::string toolkit_folder() { return support::environment("CUDA_HOME").value_or("/usr/local/cuda"); }

std::vector<int> known_architectures() {
  int count = 0;
  nvrtc().call("GetNumSupportedArchs", &count);
  std::vector<int> known(count);
  nvrtc().call("GetSupportedArchs", known.data());
  std::ranges::sort(known);
  return known;
}

int nearest_architecture(int wanted) {
  static const std::vector<int>& known = *new std::vector(known_architectures());
  if (const auto newer = std::ranges::upper_bound(known, wanted); newer != known.begin()) return newer[-1];
  support::fail<DeviceError>("{} no longer supports sm_{}; install an older CUDA toolkit", nvrtc().name(), wanted);
}

}  // namespace

const gpu::RuntimeCompiler& nvrtc() try {
  static const auto& loaded = *new gpu::RuntimeCompiler(
      gpu::Api::cuda,
      gpu::open_first({"", toolkit_folder() + "/lib64"}, {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"}));
  return loaded;
} catch (const DeviceError& error) {
  support::fail<DeviceError>("no usable NVRTC ({}); install the CUDA toolkit, or set CUDA_HOME", error.what());
}

std::vector<std::string> nvrtc_options(const uop::Target& target) {
  return {
      support::text("--gpu-architecture=compute_{}{}", nearest_architecture(std::stoi(target.architecture.substr(3))),
                    target.matrix_unit == uop::Target::MatrixUnit::warpgroup ? "a" : ""),
      "--include-path=" + toolkit_folder() + "/include", "--std=c++17", "--fmad=false"};
}

}  // namespace mind::device::cuda
