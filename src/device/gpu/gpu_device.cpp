#include "device/gpu/gpu_device.h"

#include "device/gpu/effect_kernel.h"
#include "device/gpu/graph.h"
#include "device/gpu/stream_channel.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind::device::gpu {
namespace {

Address acquire(const Context& context, Transfers& transfers, size_t bytes) {
  const ContextScope api(context);
  if (const Address address = api->try_to_allocate(bytes)) return address;
  transfers.trim();
  return api->try_to_allocate(bytes);
}

CachingAllocator::Memory memory_of(const Context& context, Transfers& transfers, const std::string& name) {
  const size_t capacity = context.memory_bytes();
  return {.name = name,
          .capacity_bytes = capacity,
          .cache_bytes = capacity / 2,
          .acquire = [&context, &transfers](size_t bytes) { return acquire(context, transfers, bytes); },
          .free = [&context](Address address) { context.dispose([=](const Driver& api) { api.free(address); }); },
          .is_divisible = true};
}

auto make_event(const ContextScope& api) {
  Event event = nullptr;
  api->create_event(&event, 0);
  const auto destroy = [&api](Event unused) { api->destroy_event.unchecked(unused); };
  return std::unique_ptr<OpaqueEvent, decltype(destroy)>(event, destroy);
}

}  // namespace

GpuDevice::GpuDevice(const Driver& driver, int ordinal)
    : name_(support::text("{}:{}", support::lowercase(name_of(driver.api)), ordinal)),
      context_(driver, ordinal),
      allocator_(memory_of(context_, transfers_, name_)) {}

Properties GpuDevice::describe(const uop::Target& target, std::vector<std::string> backends,
                               std::string RuntimeConfig::* backend_setting) const {
  return {.description = support::text("{} ({})", context_.description(), target.architecture),
          .memory_bytes = context_.memory_bytes(),
          .processors = target.processors,
          .subgroup_size = target.subgroup_size,
          .backends = std::move(backends),
          .backend_setting = backend_setting,
          .source_language = target.language,
          .records_launches = true};
}

Address GpuDevice::allocate(size_t bytes) {
  context_.driver().require_usable();  // a cached block would hide a fork
  return allocator_.allocate(bytes);
}

void GpuDevice::trim() {
  allocator_.trim();
  transfers_.trim();
}

void GpuDevice::upload(Address to, const void* from, size_t bytes) {
  transfers_.upload(to, static_cast<const std::byte*>(from), bytes);
}

void GpuDevice::download_after(Fence fence, void* to, Address from, size_t bytes) {
  transfers_.download(fence, static_cast<std::byte*>(to), from, bytes);
}

void GpuDevice::copy(Address to, Address from, size_t bytes) {
  const ContextScope api(context_);
  if (bytes > 0) api->copy(to, from, bytes, api.stream());
}

double GpuDevice::time(const std::function<void()>& work) {
  const ContextScope api(context_);
  const auto start = make_event(api), end = make_event(api);
  api->record_event(start.get(), api.stream());
  work();
  api->record_event(end.get(), api.stream());
  api->wait_for_event(end.get());
  float milliseconds = 0;
  api->milliseconds_between(&milliseconds, start.get(), end.get());
  return milliseconds * 1e-3;
}

std::unique_ptr<LaunchGraph> GpuDevice::record(std::span<const LaunchNode> nodes) {
  return record_graph(context_, nodes);
}

std::shared_ptr<const Kernel> GpuDevice::load_effect(const support::Effect& effect) {
  return std::make_shared<EffectKernel>(context_, effect);
}

std::unique_ptr<Channel> GpuDevice::open_channel() { return std::make_unique<StreamChannel>(context_); }

}  // namespace mind::device::gpu
