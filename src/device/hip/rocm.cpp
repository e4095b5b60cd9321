#include "device/hip/rocm.h"

#include <utility>

#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind::device::hip {
namespace {

/// The structure as ROCm 5 has it. ROCm 6 changed it, but fills the new one only under another function's name.
struct alignas(8) DeviceProperties {
  char before[396];
  char architecture[256];
  /// The rest of it, and room to spare.
  char after[1396];
};

/// The first of these libraries that ROCM_PATH has, else the loader, else the usual folder.
support::Library open_rocm(std::initializer_list<std::string> stems) {
  std::vector<std::string> folders{"", "/opt/rocm/lib"}, names;
  if (const auto chosen = support::environment("ROCM_PATH")) folders.insert(folders.begin(), *chosen + "/lib");
  for (const std::string& stem : stems) {
    for (const char* suffix : {".so", ".so.7", ".so.6", ".so.5"}) names.push_back(stem + suffix);
  }
  return gpu::open_first(folders, names);
}

[[noreturn]] void report_absent(std::string_view part, const DeviceError& error) {
  support::fail<DeviceError>("no usable {} ({}); install ROCm 5.2 or later, or set ROCM_PATH", part, error.what());
}

}  // namespace

std::string Driver::describe(gpu::Result result) const {
  const char* name = library.function<const char*(gpu::Result)>("hipGetErrorName")(result);
  return name != nullptr ? name : support::text("HIP error {}", static_cast<int>(result));
}

std::optional<gpu::ContextHandle> Driver::make_current(gpu::ContextHandle context) const {
  int current = 0;
  get_device(&current);
  if (std::cmp_equal(current, context)) return {};
  set_device(static_cast<int>(context));
  return current;
}

std::string Driver::architecture(int number) const {
  DeviceProperties properties{};
  device_properties(&properties, number);
  return properties.architecture;
}

const Driver& driver() try {
  static const Driver& loaded = *new Driver(open_rocm({"libamdhip64"}));
  return loaded;
} catch (const DeviceError& error) {
  report_absent("HIP driver", error);
}

const gpu::RuntimeCompiler& hiprtc() try {
  // At first it was part of the runtime.
  static const auto& loaded = *new gpu::RuntimeCompiler(gpu::Api::hip, open_rocm({"libhiprtc", "libamdhip64"}));
  return loaded;
} catch (const DeviceError& error) {
  report_absent("hiprtc", error);
}

std::vector<std::string> hiprtc_options(const std::string& architecture) {
  return {"--offload-arch=" + architecture, "-O3", "-std=c++17", "-ffp-contract=off",
          "-fno-gpu-flush-denormals-to-zero"};
}

}  // namespace mind::device::hip
