// A GPU's Channel: our stream, or one of the host's.
#pragma once

#include "device/channel.h"
#include "device/gpu/module_kernel.h"

namespace mind::device::gpu {

class StreamChannel final : public Channel {
 public:
  explicit StreamChannel(const Context& context);

  void use_stream(void* stream) override { stream_ = static_cast<Stream>(stream); }
  void copy(Address to, Address from, size_t bytes) override;
  uint64_t read(Address from, size_t bytes) override;
  void mark() override { ContextScope(context_)->record_event(mark_.get(), stream_); }
  bool has_reached_mark() override { return ContextScope(context_)->has_reached(mark_.get()); }
  void wait_for_mark() override { ContextScope(context_)->wait_for_event(mark_.get()); }

  /// Where the work of a channel goes, or of none.
  static Stream stream_of(const Channel* channel, const ContextScope& api) {
    return channel != nullptr ? static_cast<const StreamChannel*>(channel)->stream_ : api.stream();
  }

  ModuleKernel::Room room;

 private:
  const Context& context_;
  Stream stream_;
  std::shared_ptr<OpaqueEvent> mark_;
  std::shared_ptr<std::byte> pinned_word_;
};

}  // namespace mind::device::gpu
