#include "device/cuda/cuda_device.h"

#include "device/allocator.h"
#include "device/cuda/context.h"
#include "device/cuda/nvrtc.h"
#include "device/cuda/ptx_backend.h"
#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind::device::cuda {
namespace {

Address acquire(const Context& context, size_t bytes) {
  Address address = 0;
  const Result result = ContextScope(context)->allocate.unchecked(&address, bytes);
  if (result == Result::out_of_memory) return 0;
  check(result, "cuMemAlloc");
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

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : name_(support::text("cuda:{}", ordinal)), context_(ordinal) {}

  const std::string& name() const override { return name_; }
  const Properties& properties() const override { return properties_; }
  bool is_host() const override { return false; }

  Address allocate(size_t bytes) override {
    driver();  // Throws after a fork, which a cached block would hide.
    return allocator_.allocate(bytes);
  }
  void release(Address address, size_t bytes) noexcept override { allocator_.release(address, bytes); }

  void upload(Address to, const void* from, size_t bytes) override {
    if (bytes > 0) ContextScope(context_)->upload(to, from, bytes, context_.stream);
    synchronize();
  }
  void download(void* to, Address from, size_t bytes) override {
    if (bytes > 0) ContextScope(context_)->download(to, from, bytes, context_.stream);
    synchronize();
  }
  void copy(Address to, Address from, size_t bytes) override {
    if (bytes > 0) ContextScope(context_)->copy(to, from, bytes, context_.stream);
  }
  void synchronize() override { ContextScope(context_)->wait_for_stream(context_.stream); }

  double time(const std::function<void()>& work) override {
    const ContextScope api(context_);
    const auto start = make_event(api), end = make_event(api);
    api->record_event(start.get(), context_.stream);
    work();
    api->record_event(end.get(), context_.stream);
    api->wait_for_event(end.get());
    float milliseconds = 0;
    api->milliseconds_between(&milliseconds, start.get(), end.get());
    return milliseconds * 1e-3;
  }

  const Backend& backend(const std::string& name, const std::string& /*compiler*/) override {
    check_backend_name(name);
    return *ptx_;
  }

  const Backend& source_backend(const std::string& /*compiler*/) override { return *nvrtc_; }

 private:
  const std::string name_;
  const Context context_;
  CachingAllocator allocator_{memory_of(context_, name_)};
  const std::unique_ptr<Backend> ptx_ = make_ptx_backend(context_), nvrtc_ = make_nvrtc_backend(*ptx_);
  const Properties properties_{.description = ptx_->target().architecture,
                               .memory_bytes = context_.memory_bytes(),
                               .processors = ptx_->target().processors,
                               .subgroup_size = ptx_->target().subgroup_size,
                               .backends = {"ptx"},
                               .backend_setting = &RuntimeConfig::cuda_backend,
                               .source_language = uop::Target::Language::cuda};
};

}  // namespace

void check_backend_name(const std::string& name) {
  const std::string lower = support::lowercase(name);
  if (lower == "ptx") return;
  support::fail<DeviceError>("the CUDA backend '{}' is {}; the only choice is ptx", name,
                             lower == "nvrtc" ? "absent from this build of MIND" : "unknown (this build lacks nvrtc)");
}

std::unique_ptr<Device> open(int ordinal) { return std::make_unique<CudaDevice>(ordinal); }

}  // namespace mind::device::cuda
