// All of an NVIDIA or AMD GPU but its backends: memory, copies and timing.
#pragma once

#include "device/allocator.h"
#include "device/gpu/context.h"
#include "device/gpu/transfers.h"

namespace mind::device::gpu {

class GpuDevice : public Device {
 public:
  const std::string& name() const final { return name_; }
  bool is_host() const final { return false; }

  Address allocate(size_t bytes) final;
  void release(Address address, size_t bytes) noexcept final { allocator_.release(address, bytes); }
  void trim() final;
  void upload(Address to, const void* from, size_t bytes) final;
  void download(void* to, Address from, size_t bytes) final { download_after(0, to, from, bytes); }
  void download_after(Fence fence, void* to, Address from, size_t bytes) final;
  Fence fence() final { return transfers_.fence(); }
  bool has_reached(Fence fence) final { return transfers_.has_reached(fence); }
  void copy(Address to, Address from, size_t bytes) final;
  void synchronize() final { context_.synchronize(); }
  double time(const std::function<void()>& work) final;
  std::unique_ptr<LaunchGraph> record(std::span<const LaunchNode> nodes) final;
  std::shared_ptr<const Kernel> load_effect(const support::Effect& effect) final;
  std::unique_ptr<Channel> open_channel() final;

 protected:
  /// Throws DeviceError if there is no such GPU.
  GpuDevice(const Driver& driver, int ordinal);

  const Context& context() const { return context_; }
  /// With the target's language for users' kernels.
  Properties describe(const uop::Target& target, std::vector<std::string> backends,
                      std::string RuntimeConfig::* backend_setting = nullptr) const;

 private:
  const std::string name_;
  const Context context_;
  Transfers transfers_{context_};
  CachingAllocator allocator_;
};

}  // namespace mind::device::gpu
