#include "device/webgpu/adapter.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "mind/error.h"

namespace mind::device::webgpu {
namespace {

/// A pointer, since the destructors of globals may still compute after those of the thread's objects have run.
thread_local Failure* pending_failure = nullptr;

void note_failure(const Handle*, uint32_t type, Text message, void*, void*) {
  if (pending_failure == nullptr) pending_failure = new Failure{type, message.string()};
}

Adapter describe(Handle handle) {
  AdapterInfo info{};
  api().adapter_info(handle, &info);
  const bool has_timestamps = api().has_feature(handle, timestamp_feature) != 0;
  Adapter adapter{handle, info.device.string(), info.driver.string(), info.type, {}, has_timestamps};
  api().free_adapter_info(info);
  api().adapter_limits(handle, &adapter.limits);
  return adapter;
}

std::vector<Adapter> list_adapters() {
  std::vector<Handle> handles(api().list_adapters(api().instance, nullptr, nullptr));
  if (!handles.empty()) api().list_adapters(api().instance, nullptr, handles.data());
  const auto rank = [](const Adapter& adapter) { return std::pair(adapter.type == software_adapter, adapter.type); };
  std::vector<Adapter> adapters;
  for (Handle handle : handles) {
    const Adapter adapter = describe(handle);
    adapters.insert(std::ranges::upper_bound(adapters, rank(adapter), {}, rank), adapter);
  }
  return adapters;
}

}  // namespace

Adapter Adapter::find(int ordinal) {
  api();  // The list outlives a fork.
  static const std::vector<Adapter>& adapters = *new std::vector(list_adapters());
  if (adapters.empty()) {
    throw DeviceError(
        "wgpu finds no adapter; install the Vulkan loader and a driver (on Debian, libvulkan1 and "
        "mesa-vulkan-drivers)");
  }
  if (ordinal >= std::ssize(adapters)) {
    support::fail<DeviceError>("wgpu finds {} adapter(s), numbered from 0", adapters.size());
  }
  return adapters[ordinal];
}

Connection::Connection(const Adapter& given) : adapter(given) {
  const auto lose = [](const Handle*, uint32_t, Text message, void* data, void*) {
    auto& self = *static_cast<Connection*>(data);
    const std::lock_guard lock(self.mutex_);
    self.loss_ = "the WebGPU device was lost: " + message.string();
  };
  const auto receive = [](uint32_t, Handle device, Text message, void* data, void*) {
    auto& self = *static_cast<Connection*>(data);
    self.device_ = device;
    if (device == nullptr) self.loss_ = "the WebGPU device cannot be opened: " + message.string();
  };
  const DeviceDescriptor descriptor{.feature_count = adapter.has_timestamps ? 1U : 0U,
                                    .features = &timestamp_feature,
                                    .limits = &adapter.limits,
                                    .on_loss = {.function = lose, .data = this},
                                    .on_error = note_failure};
  api().request_device(adapter.handle, &descriptor, {.function = receive, .data = this});
  device();
}

Handle Connection::device() const {
  const std::lock_guard lock(mutex_);
  if (!loss_.empty()) throw DeviceError(loss_);
  return device_;
}

Failure Failure::take() {
  const std::unique_ptr<Failure> failure(std::exchange(pending_failure, nullptr));
  return failure ? *failure : Failure();
}

void check(std::string_view action) {
  const Failure failure = Failure::take();
  if (failure.type == out_of_memory_error) support::fail<LimitError>("{}: the GPU is out of memory", action);
  if (failure) support::fail<DeviceError>("{}: {}", action, failure.message);
}

}  // namespace mind::device::webgpu
