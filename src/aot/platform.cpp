#include "aot/platform.h"

#include <algorithm>
#include <array>

#include "aot/c_text.h"
#include "device/cpu/hardware.h"
#include "device/cuda/cuda_device.h"
#include "device/gpu/module_backend.h"
#include "device/registry.h"
#include "device/webgpu/wgsl_backend.h"
#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind::aot {
namespace {

using support::text;
using uop::Target;

[[noreturn]] void refuse_architecture(const std::string& target, const std::string& name, const std::string& choices) {
  support::fail<DeviceError>("the target {} has no architecture {}; the choices are {} and native", target,
                             c_literal(name), choices);
}

Target of_this_machine(const char* device, const char* backend) {
  return device::find(device).backend(backend, "").target();
}

Platform cpu_platform(std::string name) {
  const Target host = device::cpu::host_target();
  const bool is_native = name == "native";
  if (name.empty() || is_native) {
    const bool has_fma = host.architecture.find("avx2 fma") != std::string::npos;
    name = host.architecture.starts_with("aarch64") ? "aarch64"
           : is_native && host.vector_bytes == 64   ? "x86-64-v4"
           : is_native && !has_fma                  ? "x86-64"
                                                    : "x86-64-v3";
  }
  Platform platform{Platform::cpu, text("cpu ({})", name),
                    is_native ? host : Target{.architecture = name, .processors = 4}};
  Target& target = platform.target;
  target.vector_bytes = 16;
  if (name == "x86-64-v3" || name == "x86-64-v4") {
    platform.features = {"avx2", "fma", "bmi", "bmi2"};
    target.vector_bytes = 32;
  }
  if (name == "x86-64-v4") {
    platform.features.insert(platform.features.end(), {"avx512f", "avx512vl", "avx512bw", "avx512dq"});
    target.vector_bytes = 64;
  }
  if (name == "x86-64-v4" || name == "aarch64") target.vector_registers = 32;
  if (platform.features.empty() && name != "x86-64" && name != "aarch64" && name != "generic") {
    refuse_architecture("cpu", name, "x86-64, x86-64-v3, x86-64-v4, aarch64, generic");
  }
  return platform;
}

Target cuda_target(const std::string& name) {
  // The largest usual GPU of each kind.
  struct Gpu {
    int capability, processors, shared_kibibytes;
  };
  constexpr std::array<Gpu, 10> gpus{{{60, 56, 48},
                                      {70, 80, 96},
                                      {75, 40, 64},
                                      {80, 108, 163},
                                      {86, 84, 99},
                                      {87, 16, 163},
                                      {89, 128, 99},
                                      {90, 132, 227},
                                      {100, 148, 227},
                                      {120, 170, 99}}};
  const auto target_of = [](const Gpu& gpu) {
    constexpr int driver_with_all_instructions = 12040;
    return device::cuda::target_for(Target::Language::ptx, gpu.capability, gpu.processors, gpu.shared_kibibytes << 10,
                                    driver_with_all_instructions);
  };
  const auto name_of = [](const Gpu& gpu) { return text("sm_{}", gpu.capability); };
  if (name == "native") return of_this_machine("cuda", "ptx");
  if (name.empty()) return target_of({80, 108, 99});  // the shared memory that all later ones have
  const auto* const found = std::ranges::find(gpus, name == "sm_90a" ? "sm_90" : name, name_of);
  if (found == gpus.end()) refuse_architecture("cuda", name, support::join(gpus, ", ", name_of));
  return target_of(*found);
}

Target hip_target(const std::string& name) {
  if (name == "native") return of_this_machine("hip", "hiprtc");
  const bool is_instinct = name.starts_with("gfx9");
  if ((!is_instinct && !name.starts_with("gfx1")) || name.size() < 6 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789:+-") != std::string::npos) {
    refuse_architecture("hip", name, "those of ROCm from gfx900 on, such as gfx90a and gfx1100,");
  }
  return device::gpu::gpu_target(Target::Language::hip, name, is_instinct ? 104 : 48, is_instinct ? 64 : 32);
}

/// The limits are those that every adapter has, but for the size of a tensor, which loading checks.
Target webgpu_target(const std::string& target, const std::string& name) {
  if (name == "native") return of_this_machine("webgpu", "wgsl");
  if (!name.empty() && name != "generic") refuse_architecture(target, name, "generic");
  const bool is_metal = target == "metal";
  device::webgpu::Adapter adapter{};
  adapter.name = "generic";
  adapter.limits.workgroup_bytes = is_metal ? 32 << 10 : 16 << 10;
  adapter.limits.storage_buffers = is_metal ? 16 : 8;
  adapter.limits.storage_binding_bytes = INT32_MAX;
  return device::webgpu::target_of(adapter);
}

Platform usual_platform(const std::string& target, const std::string& architecture) {
  const auto gpu = [&](Platform::Kind kind, const Target& made) {
    return Platform{kind, text("{} ({})", target, kind == Platform::webgpu ? "WGSL" : made.architecture), made};
  };
  if (target == "cpu") return cpu_platform(architecture);
  if (target == "cuda") return gpu(Platform::cuda, cuda_target(architecture));
  if (target == "hip") return gpu(Platform::hip, hip_target(architecture.empty() ? "gfx90a" : architecture));
  if (target == "webgpu" || target == "metal") return gpu(Platform::webgpu, webgpu_target(target, architecture));
  support::fail<DeviceError>("the target {} is unknown; the choices are cpu, cuda, hip, webgpu and metal",
                             c_literal(target));
}

}  // namespace

Platform platform_for(const AheadOfTimeOptions& options) {
  constexpr int most_processors = 4096;
  if (options.processors < 0 || options.processors > most_processors) {
    support::fail<Error>("a build's processors must be from 0 to {}, not {}", most_processors, options.processors);
  }
  Platform platform = usual_platform(support::lowercase(options.target), support::lowercase(options.architecture));
  if (options.processors > 0) platform.target.processors = options.processors;
  return platform;
}

}  // namespace mind::aot
