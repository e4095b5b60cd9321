#include "device/registry.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <map>

#include "device/cpu/cpu_device.h"
#include "device/cuda/cuda_device.h"
#include "device/custom_device.h"
#include "device/hip/hip_device.h"
#include "device/webgpu/webgpu_device.h"
#include "mind/error.h"
#include "support/environment.h"
#include "support/fork_safe_mutex.h"
#include "support/format.h"
#include "support/resources.h"

namespace mind::device {
namespace {

struct Family {
  std::string_view name;
  /// Throws DeviceError, saying what to install, if the device is absent; so it does for every number after the last
  /// device's. A listing opens all devices, so what is costly should wait for use.
  std::unique_ptr<Device> (*open)(int ordinal);
};

/// The GPUs follow the host, best first.
constexpr Family families[] = {
    {"cpu", cpu::open},
    {"cuda", cuda::open},
    {"hip", hip::open},
    {"webgpu", webgpu::open},
};

struct Name {
  std::string family;
  /// What follows the colon; 0 without one.
  int ordinal = 0;

  auto operator<=>(const Name&) const = default;
};

Name parse_name(std::string_view text) {
  const size_t colon = text.find(':');
  Name name{support::lowercase(text.substr(0, colon)), colon == text.npos ? 0 : -1};
  const char* end = text.data() + text.size();
  if (colon != text.npos &&
      (std::from_chars(text.data() + colon + 1, end, name.ordinal).ptr != end || name.ordinal < 0)) {
    throw DeviceError("a device number must follow the colon");
  }
  return name;
}

const Family* built_in(std::string_view name) {
  const Family* family = std::ranges::find(families, name, &Family::name);
  return family != std::end(families) ? family : nullptr;
}

class Registry {
 public:
  /// Never destroyed: global tensors release their memory after main returns.
  static Registry& instance() {
    static Registry& registry = *new Registry;
    return registry;
  }

  Device& open(const Name& name) {
    const std::lock_guard lock(mutex_);
    if (const auto known = devices_.find(name); known != devices_.end()) return *known->second;
    const Family* family = built_in(name.family);
    if (family == nullptr) throw DeviceError("the name is unknown");
    return *devices_.emplace(name, family->open(name.ordinal)).first->second;
  }

  Device& use(const Name& name) {
    Device& device = open(name.family == "gpu" ? Name{best_gpu(), name.ordinal} : name);
    const std::lock_guard lock(mutex_);
    if (std::ranges::count(used_, &device) == 0) used_.push_back(&device);
    return device;
  }

  void add(const Name& name, std::unique_ptr<Device> device) {
    const std::lock_guard lock(mutex_);
    if (name.family == "gpu" || built_in(name.family) || devices_.contains(name))
      throw DeviceError("the name is taken");
    registered_.push_back(devices_.emplace(name, std::move(device)).first->second.get());
  }

  std::vector<Device*> used() { return copy_of(used_); }
  std::vector<Device*> registered() { return copy_of(registered_); }

 private:
  std::vector<Device*> copy_of(const std::vector<Device*>& devices) {
    const std::lock_guard lock(mutex_);
    return devices;
  }

  std::string best_gpu() {
    if (const Family* known = best_gpu_) return std::string(known->name);
    std::vector<std::string> problems;
    for (const Family& family : std::span(families).subspan(1)) {
      try {
        const Properties& found = open({std::string(family.name)}).properties();
        if (found.is_emulated) support::fail<DeviceError>("there is only {}, which runs on the CPU", found.description);
        best_gpu_ = &family;
        return std::string(family.name);
      } catch (const DeviceError& error) {
        problems.push_back(support::text("{}: {}", family.name, error.what()));
      }
    }
    support::fail<DeviceError>("there is no GPU [{}]", support::join(problems, "] ["));
  }

  support::ForkSafeMutex mutex_;
  std::map<Name, std::unique_ptr<Device>> devices_;
  std::vector<Device*> used_, registered_;
  std::atomic<const Family*> best_gpu_ = nullptr;
};

std::string choices() {
  std::string names = support::join(families, ", ", [](const Family& family) { return std::string(family.name); });
  for (const Device* device : Registry::instance().registered()) names += ", " + device->name();
  return names + " and gpu, and cuda:N and the like for one of several";
}

DeviceInfo describe_device(Device& device, const std::string& c_compiler) {
  const Properties& properties = device.properties();
  DeviceInfo info{.name = device.name(),
                  .description = properties.description,
                  .is_emulated = properties.is_emulated,
                  .memory_bytes = properties.memory_bytes,
                  .processors = properties.processors,
                  .subgroup_size = properties.subgroup_size};
  for (const std::string& name : properties.backends) {
    BackendInfo& backend = info.backends.emplace_back(BackendInfo{name});
    try {
      device.backend(name, c_compiler).identity();
    } catch (const DeviceError& error) {
      backend.problem = error.what();
    }
  }
  return info;
}

}  // namespace

Device& find(std::string_view name) try {
  return Registry::instance().use(parse_name(name));
} catch (const DeviceError& error) {
  support::fail<DeviceError>("cannot use device '{}': {}; the choices are {}", name, error.what(), choices());
}

std::vector<Device*> opened_devices() { return Registry::instance().used(); }

std::vector<DeviceInfo> survey(const std::string& c_compiler) {
  std::vector<DeviceInfo> all;
  for (const Family& family : families) {
    Name next{std::string(family.name)};
    try {
      for (;; ++next.ordinal) all.push_back(describe_device(Registry::instance().open(next), c_compiler));
    } catch (const DeviceError& error) {
      if (next.ordinal == 0) all.push_back({.name = next.family, .problem = error.what()});
    }
  }
  for (Device* device : Registry::instance().registered()) all.push_back(describe_device(*device, c_compiler));
  return all;
}

void add(const std::string& name, std::shared_ptr<CustomDevice> custom) try {
  const Name parsed = parse_name(name);
  if (parsed.family.empty() || parsed.family.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != name.npos) {
    throw DeviceError("a name has only letters, digits and underscores");
  }
  Registry::instance().add(parsed, adapt(support::lowercase(name), std::move(custom)));
} catch (const DeviceError& error) {
  support::fail<DeviceError>("register_device: cannot add '{}': {}", name, error.what());
}

int available_cores() { return support::usable_cores(); }

}  // namespace mind::device
