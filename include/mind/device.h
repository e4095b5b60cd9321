// Where tensors live.
#pragma once

#include <iosfwd>
#include <string>

#include "mind/dtype.h"

namespace mind {

namespace detail {
struct Access;
}
namespace device {
class Device;
}

/// `cpu`, `cuda`, `cuda:1`, `hip`, `webgpu`, a registered name, or `gpu` for the best one present. Throws DeviceError
/// if it is unknown or absent.
class Device {
 public:
  Device(const char* name);
  Device(const std::string& name);
  Device(int) = delete;
  Device(std::nullptr_t) = delete;

  /// `cpu`, `cuda:0`
  const std::string& name() const;
  /// f64, or f32 on WebGPU, which can hold f64 data but not compute with it.
  DType widest_float() const;
  bool operator==(const Device&) const = default;
  friend std::ostream& operator<<(std::ostream& stream, const Device& device);

 private:
  friend struct detail::Access;
  explicit Device(device::Device& opened) : opened_(&opened) {}
  device::Device* opened_;
};

}  // namespace mind
