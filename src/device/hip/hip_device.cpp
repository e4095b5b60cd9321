#include "device/hip/hip_device.h"

#include "device/gpu/gpu_device.h"
#include "device/hip/rocm.h"
#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind::device::hip {
namespace {

uop::Target target_of(const gpu::Context& context) {
  return gpu::gpu_target(uop::Target::Language::hip, driver().architecture(context.device()),
                         context.attribute(attribute::compute_units), context.attribute(attribute::wavefront_size));
}

class HiprtcBackend final : public gpu::ModuleBackend {
 public:
  explicit HiprtcBackend(const gpu::Context& gpu) : ModuleBackend(gpu, target_of(gpu)) {}
  std::string extension() const override { return "hip"; }

 private:
  std::vector<std::string> options() const { return hiprtc_options(target().architecture); }
  std::string compiler() const override { return hiprtc().name() + " " + support::join(options(), " "); }
  gpu::Code build(const Source& source) const override { return hiprtc().compile(source, options()); }
};

class HipDevice final : public gpu::GpuDevice {
 public:
  explicit HipDevice(int ordinal) : GpuDevice(driver(), ordinal) {}

  const Properties& properties() const override { return properties_; }

  const Backend& backend(const std::string& name, const std::string& compiler) override {
    if (support::lowercase(name) == "hiprtc") return source_backend(compiler);
    support::fail<DeviceError>("the HIP backend '{}' is unknown; the only choice is hiprtc", name);
  }

  const Backend& source_backend(const std::string& /*compiler*/) override {
    hiprtc();  // throws if it is absent
    return hiprtc_;
  }

 private:
  const HiprtcBackend hiprtc_{context()};
  const Properties properties_ = describe(hiprtc_.target(), {"hiprtc"});
};

}  // namespace

std::unique_ptr<Device> open(int ordinal) { return std::make_unique<HipDevice>(ordinal); }

}  // namespace mind::device::hip
