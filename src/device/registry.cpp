#include "device/registry.h"

#include <charconv>
#include <map>

#include "device/cpu/cpu_device.h"
#include "device/cuda/cuda_device.h"
#include "mind/error.h"
#include "support/environment.h"
#include "support/fork_safe_mutex.h"
#include "support/format.h"
#include "support/resources.h"

namespace mind::device {
namespace {

struct Family {
  std::string_view name;
  /// Null where this build has no backend. Throws DeviceError, saying what to install, if the device is absent; so it
  /// does for every number after the last device's. A listing opens all devices, so what is costly should wait for use.
  std::unique_ptr<Device> (*open)(int ordinal);
};

/// The GPUs follow the host, best first.
constexpr Family families[] = {
    {"cpu", cpu::open},
    {"cuda", cuda::open},
    {"hip", nullptr},
    {"webgpu", nullptr},
};
constexpr std::string_view best_gpu = "cuda";
constexpr std::string_view choices = "cpu, cuda, cuda:N and gpu";

/// What follows the colon; 0 without one.
int parse_ordinal(std::string_view name) {
  const size_t colon = name.find(':');
  if (colon == name.npos) return 0;
  int ordinal = -1;
  const char* end = name.data() + name.size();
  if (std::from_chars(name.data() + colon + 1, end, ordinal).ptr != end || ordinal < 0) {
    throw DeviceError("a device number must follow the colon");
  }
  return ordinal;
}

const Family& find_family(std::string_view name) {
  for (const Family& family : families) {
    if (family.name != name) continue;
    if (family.open == nullptr) throw DeviceError("this build of MIND has no backend for it");
    return family;
  }
  throw DeviceError("the name is unknown");
}

struct Opened {
  support::ForkSafeMutex mutex;
  std::map<std::pair<std::string_view, int>, std::unique_ptr<Device>> devices;

  /// Never destroyed: global tensors release their memory after main returns.
  static Opened& instance() {
    static Opened& opened = *new Opened;
    return opened;
  }
};

Device& open_once(const Family& family, int ordinal) {
  Opened& opened = Opened::instance();
  const std::lock_guard lock(opened.mutex);
  const std::pair key(family.name, ordinal);
  auto entry = opened.devices.find(key);
  if (entry == opened.devices.end()) entry = opened.devices.emplace(key, family.open(ordinal)).first;
  return *entry->second;
}

}  // namespace

Device& find(std::string_view name) {
  const std::string lower = support::lowercase(name);
  const std::string family_name = lower.substr(0, lower.find(':'));
  try {
    const Family& family = find_family(family_name == "gpu" ? best_gpu : family_name);
    return open_once(family, parse_ordinal(lower));
  } catch (const DeviceError& error) {
    support::fail<DeviceError>("cannot use device '{}': {}; the choices are {}", name, error.what(), choices);
  }
}

std::vector<Device*> opened_devices() {
  const std::lock_guard lock(Opened::instance().mutex);
  std::vector<Device*> devices;
  for (const auto& [key, device] : Opened::instance().devices) devices.push_back(device.get());
  return devices;
}

int available_cores() { return support::usable_cores(); }

}  // namespace mind::device
