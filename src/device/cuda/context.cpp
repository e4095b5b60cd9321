#include "device/cuda/context.h"

#include "mind/error.h"
#include "support/format.h"

namespace mind::device::cuda {

Context::Context(int ordinal) {
  int count = 0;
  driver().device_count(&count);
  if (ordinal >= count) support::fail<DeviceError>("the CUDA driver finds {} GPU(s), numbered from 0", count);
  driver().device(&device, ordinal);
  driver().retain_primary_context(&handle, device);
  ContextScope(*this)->create_stream(&stream, non_blocking_stream);
}

int Context::attribute(Attribute which) const {
  int value = 0;
  driver().attribute(&value, which, device);
  return value;
}

size_t Context::memory_bytes() const {
  size_t bytes = 0;
  driver().total_memory(&bytes, device);
  return bytes;
}

void Context::dispose(const std::function<void(const Driver&)>& free) const noexcept {
  try {
    const ContextScope api(*this);
    api->wait_for_stream(stream);
    free(driver());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the context is lost, and all that was in it
  }
}

ContextScope::ContextScope(const Context& context) {
  ContextHandle current = nullptr;
  api_.get_context(&current);
  if (current == context.handle) return;
  api_.set_context(context.handle);
  displaced_ = current;
}

ContextScope::~ContextScope() {
  if (displaced_ != nullptr) api_.set_context.unchecked(displaced_);
}

}  // namespace mind::device::cuda
