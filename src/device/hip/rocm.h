// AMD's ROCm: HIP's runtime, and its compiler. Each is loaded on first use, and for good.
#pragma once

#include "device/gpu/toolkit.h"

namespace mind::device::hip {

namespace attribute {
constexpr int compute_units = 63, wavefront_size = 87;
}

/// What HIP's runtime has beyond CUDA's driver.
struct Driver final : gpu::Driver {
  explicit Driver(support::Library opened) : gpu::Driver(gpu::Api::hip, std::move(opened)) {}

  std::string describe(gpu::Result result) const override;
  gpu::ContextHandle primary_context(int number) const override { return number; }
  std::optional<gpu::ContextHandle> make_current(gpu::ContextHandle context) const override;

  /// With the features that a code object must match: `gfx90a:sramecc+:xnack-`.
  std::string architecture(int number) const;

  Call<int*> get_device{this, "hipGetDevice"};
  Call<int> set_device{this, "hipSetDevice"};
  Call<void*, int> device_properties{this, "hipGetDeviceProperties"};
};

// Both throw DeviceError, saying what to install.
const Driver& driver();
const gpu::RuntimeCompiler& hiprtc();

std::vector<std::string> hiprtc_options(const std::string& architecture);

}  // namespace mind::device::hip
