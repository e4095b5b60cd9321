#include "device/cuda/cuda_device.h"

#include <cstring>

#include "device/cuda/driver.h"
#include "device/cuda/nvrtc.h"
#include "device/gpu/gpu_device.h"
#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind::device::cuda {
namespace {

using Language = uop::Target::Language;

uop::Target target_of(const gpu::Context& context, Language language) {
  int version = 0;
  driver().version(&version);
  return target_for(
      language, 10 * context.attribute(attribute::capability_major) + context.attribute(attribute::capability_minor),
      context.attribute(attribute::multiprocessors), context.attribute(attribute::most_shared_bytes), version);
}

/// From PTX to a cubin, with the driver's own compiler, so that no toolkit is needed.
gpu::Code assemble(const gpu::Context& context, gpu::Code ptx) {
  // The linker compiles separate units, between which registers cannot move. Loading compiles a whole program, and the
  // driver keeps the result in a cache of its own.
  if (ptx.image.find("setmaxnreg") != std::string::npos) return ptx;
  const gpu::ContextScope current(context);
  const Driver& api = driver();
  std::string log(16 << 10, '\0');
  LinkOption options[] = {LinkOption::error_log, LinkOption::error_log_bytes};
  void* values[] = {log.data(), reinterpret_cast<void*>(log.size())};
  Link link = nullptr;
  api.create_link(std::size(options), options, values, &link);
  const auto destroy = [&](Link finished) { api.destroy_link.unchecked(finished); };
  const std::unique_ptr<OpaqueLink, decltype(destroy)> owner(link, destroy);

  void* cubin = nullptr;
  size_t bytes = 0;
  gpu::Result result =
      api.add_to_link.unchecked(link, LinkInput::ptx, ptx.image.data(), std::strlen(ptx.image.c_str()) + 1,
                                ptx.entry.c_str(), 0, nullptr, nullptr);
  if (result == gpu::Result::success) result = api.complete_link.unchecked(link, &cubin, &bytes);
  if (result != gpu::Result::success) support::fail<CompileError>("{}:\n{}", api.describe(result), log.c_str());
  return {ptx.entry, std::string(static_cast<const char*>(cubin), bytes)};
}

class PtxBackend final : public gpu::ModuleBackend {
 public:
  explicit PtxBackend(const gpu::Context& gpu) : ModuleBackend(gpu, target_of(gpu, Language::ptx)) {}
  std::string extension() const override { return "ptx"; }

 private:
  std::string compiler() const override { return "ptx"; }
  gpu::Code build(const Source& source) const override { return assemble(context(), {source.name, source.text}); }
};

class NvrtcBackend final : public gpu::ModuleBackend {
 public:
  explicit NvrtcBackend(const gpu::Context& gpu) : ModuleBackend(gpu, target_of(gpu, Language::cuda)) {}
  std::string extension() const override { return "cu"; }

 private:
  std::vector<std::string> options() const { return nvrtc_options(target()); }
  std::string compiler() const override { return nvrtc().name() + " " + support::join(options(), " "); }

  gpu::Code build(const Source& source) const override {
    const gpu::ContextScope current(context());  // first, since compiling is in vain if the GPU is out of reach
    gpu::Code ptx = nvrtc().compile(source, options());
    if (ptx.image.find(support::text(".entry {}(", ptx.entry)) == std::string::npos) {
      support::fail<CompileError>("{} is no __global__ function", source.name);
    }
    return assemble(context(), std::move(ptx));
  }
};

class CudaDevice final : public gpu::GpuDevice {
 public:
  explicit CudaDevice(int ordinal) : GpuDevice(driver(), ordinal) {}

  const Properties& properties() const override { return properties_; }

  /// By the clocks and the units that NVIDIA states.
  Peak peak(int /*threads*/) override {
    const auto ask = [&](int which) { return static_cast<double>(context().attribute(which)); };
    const double major = ask(attribute::capability_major), capability = 10 * major + ask(attribute::capability_minor);
    const double cycles = ask(attribute::multiprocessors) * ask(attribute::clock_khz) * 1e3;
    const double lanes = capability == 60 || major == 7 || capability == 80 ? 64 : 128;
    const double matrix = capability == 90 ? 4096 : capability == 80 ? 2048 : major == 8 ? 1024 : 0;
    return {2 * lanes * cycles, matrix * cycles,
            2 * ask(attribute::memory_clock_khz) * 1e3 * ask(attribute::memory_bus_bits) / 8};
  }

  const Backend& backend(const std::string& name, const std::string& compiler) override {
    check_backend_name(name);
    return support::lowercase(name) == "ptx" ? ptx_ : source_backend(compiler);
  }

  const Backend& source_backend(const std::string& /*compiler*/) override {
    nvrtc();  // throws if it is absent
    return nvrtc_;
  }

 private:
  const PtxBackend ptx_{context()};
  const NvrtcBackend nvrtc_{context()};
  const Properties properties_ = describe(nvrtc_.target(), {"ptx", "nvrtc"}, &RuntimeConfig::cuda_backend);
};

}  // namespace

uop::Target target_for(Language language, int capability, int processors, int64_t shared_bytes, int driver_version) {
  using Unit = uop::Target::MatrixUnit;
  uop::Target target = gpu::gpu_target(language, support::text("sm_{}", capability), processors, 32);
  if (capability < 80) return target;
  target.workgroup_bytes = shared_bytes;
  // Later generations have dropped the instructions of warpgroups.
  target.matrix_unit = capability == 90 && driver_version >= 12000 ? Unit::warpgroup : Unit::warp;
  target.multiplies_fp8 = capability >= 89 && driver_version >= 12040;
  target.converts_halves = true;
  return target;
}

void check_backend_name(const std::string& name) {
  const std::string lower = support::lowercase(name);
  if (lower == "ptx" || lower == "nvrtc") return;
  support::fail<DeviceError>("the CUDA backend '{}' is unknown; the choices are ptx and nvrtc", name);
}

std::unique_ptr<Device> open(int ordinal) { return std::make_unique<CudaDevice>(ordinal); }

}  // namespace mind::device::cuda
