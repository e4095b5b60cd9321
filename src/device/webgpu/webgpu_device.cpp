#include "device/webgpu/webgpu_device.h"

#include <atomic>

#include "device/allocator.h"
#include "device/webgpu/wgsl_backend.h"
#include "mind/error.h"

namespace mind::device::webgpu {
namespace {

/// What only a device that is used needs.
struct Session {
  Session(const Adapter& adapter, const std::string& name)
      : connection(adapter),
        allocator({.name = name,
                   .capacity_bytes = std::min<uint64_t>(adapter.limits.buffer_bytes, Queue::most_block_bytes),
                   .cache_bytes = size_t{1} << 30,
                   .acquire = [this](size_t bytes) { return queue.acquire(bytes); },
                   .free = [this](Address address) { queue.free(address); }}) {}

  Connection connection;
  Queue queue{connection};
  CachingAllocator allocator;
  std::unique_ptr<Backend> backend = make_wgsl_backend(connection, queue);
};

Properties properties_of(const Adapter& adapter) {
  // WebGPU tells nothing of the hardware's size.
  return {.description = adapter.name,
          .processors = 0,
          .subgroup_size = 0,
          .backends = {"wgsl"},
          .is_emulated = adapter.type == software_adapter};
}

class WebGpuDevice final : public Device {
 public:
  explicit WebGpuDevice(int ordinal) : name_(support::text("webgpu:{}", ordinal)), adapter_(Adapter::find(ordinal)) {}

  const std::string& name() const override { return name_; }
  const Properties& properties() const override { return properties_; }
  bool is_host() const override { return false; }

  Address allocate(size_t bytes) override {
    if (bytes > adapter_.limits.buffer_bytes) {
      support::fail<LimitError>("cannot allocate {} bytes on {}, where a buffer has at most {}", bytes, name_,
                                adapter_.limits.buffer_bytes);
    }
    return session().allocator.allocate(bytes);
  }
  void release(Address address, size_t bytes) noexcept override { session_->allocator.release(address, bytes); }
  void trim() override {
    if (is_used_) session().allocator.trim();
  }

  void upload(Address to, const void* from, size_t bytes) override { session().queue.upload(to, from, bytes); }
  void download(void* to, Address from, size_t bytes) override { session().queue.download(to, from, bytes); }
  void copy(Address to, Address from, size_t bytes) override { session().queue.copy(to, from, bytes); }
  void synchronize() override {
    if (is_used_) session().queue.synchronize();
  }
  double time(const std::function<void()>& work) override {
    return adapter_.has_timestamps ? session().queue.time(work) : Device::time(work);
  }

  const Backend& backend(const std::string& name, const std::string& /*compiler*/) override {
    if (name != "wgsl") support::fail<DeviceError>("the WebGPU backend '{}' is unknown; the only choice is wgsl", name);
    return *session().backend;
  }
  const Backend& source_backend(const std::string& /*compiler*/) override {
    support::fail<DeviceError>("{} takes no kernels from users", name_);
  }

 private:
  Session& session() {
    api();  // Throws after a fork, which a cached block would hide.
    if (!is_used_) {
      const std::lock_guard lock(mutex_);
      if (!session_) session_ = std::make_unique<Session>(adapter_, name_);
      is_used_ = true;
    }
    return *session_;
  }

  const std::string name_;
  const Adapter adapter_;
  const Properties properties_ = properties_of(adapter_);
  std::mutex mutex_;
  std::unique_ptr<Session> session_;
  std::atomic<bool> is_used_ = false;
};

}  // namespace

std::unique_ptr<Device> open(int ordinal) { return std::make_unique<WebGpuDevice>(ordinal); }

}  // namespace mind::device::webgpu
