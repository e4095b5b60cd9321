#include "device/registry.h"

#include "support/environment.h"

namespace mind {

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices = device::survey(support::environment("MIND_CC").value_or(""));
  devices[0].backends.push_back({"interp"});  // it needs graphs, so the CPU itself knows nothing of it
  return devices;
}

Device register_device(const std::string& name, std::shared_ptr<CustomDevice> device) {
  device::add(name, std::move(device));
  return name;
}

}  // namespace mind
