#include "device/gpu/gpu_device.h"

#include "support/environment.h"
#include "support/format.h"

namespace mind::device::gpu {
namespace {

Address acquire(const Context& context, size_t bytes) {
  const ContextScope api(context);
  Address address = 0;
  const Result result = api->allocate.unchecked(&address, bytes);
  if (result == Result::out_of_memory) return 0;
  api->allocate.check(result);
  return address;
}

CachingAllocator::Memory memory_of(const Context& context, const std::string& name) {
  const size_t capacity = context.memory_bytes();
  return {.name = name,
          .capacity_bytes = capacity,
          .cache_bytes = capacity / 4,
          .acquire = [&context](size_t bytes) { return acquire(context, bytes); },
          .free = [&context](Address address) { context.dispose([=](const Driver& api) { api.free(address); }); }};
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
      allocator_(memory_of(context_, name_)) {}

Properties GpuDevice::describe(const uop::Target& target, std::vector<std::string> backends,
                               std::string RuntimeConfig::* backend_setting) const {
  return {.description = support::text("{} ({})", context_.description(), target.architecture),
          .memory_bytes = context_.memory_bytes(),
          .processors = target.processors,
          .subgroup_size = target.subgroup_size,
          .backends = std::move(backends),
          .backend_setting = backend_setting,
          .source_language = target.language};
}

Address GpuDevice::allocate(size_t bytes) {
  context_.driver().require_usable();  // a cached block would hide a fork
  return allocator_.allocate(bytes);
}

void GpuDevice::upload(Address to, const void* from, size_t bytes) {
  const ContextScope api(context_);
  if (bytes > 0) api->upload(to, from, bytes, api.stream());
  api->wait_for_stream(api.stream());
}

void GpuDevice::download(void* to, Address from, size_t bytes) {
  const ContextScope api(context_);
  if (bytes > 0) api->download(to, from, bytes, api.stream());
  api->wait_for_stream(api.stream());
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

}  // namespace mind::device::gpu
