#include "device/gpu/context.h"

#include "mind/error.h"
#include "support/format.h"

namespace mind::device::gpu {

Context::Context(const Driver& driver, int ordinal) : driver_(driver) {
  driver.start();
  int count = 0;
  driver.device_count(&count);
  if (ordinal >= count) {
    support::fail<DeviceError>("the {} driver finds {} GPU(s), numbered from 0", name_of(driver.api), count);
  }
  driver.device(&device_, ordinal);
}

std::string Context::description() const {
  std::array<char, 256> name{};
  driver_.device_name(name.data(), name.size() - 1, device_);
  return name.data();
}

size_t Context::memory_bytes() const {
  size_t bytes = 0;
  driver_.total_memory(&bytes, device_);
  return bytes;
}

int Context::attribute(int which) const {
  int value = 0;
  driver_.attribute(&value, which, device_);
  return value;
}

void Context::activate() const {
  const std::lock_guard lock(activation_);
  if (stream_ != nullptr) return;
  handle_ = driver_.primary_context(device_);
  Stream stream = nullptr;
  ContextScope(driver_, handle_)->create_stream(&stream, non_blocking_stream);
  stream_ = stream;
}

void Context::synchronize() const {
  if (stream_ != nullptr) ContextScope(*this)->wait_for_stream(stream_);
}

void Context::dispose(const std::function<void(const Driver&)>& free) const noexcept {
  try {
    const ContextScope api(*this);
    api->wait_for_stream(api.stream());
    free(driver_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the context is lost, and all that was in it
  }
}

ContextScope::ContextScope(const Context& context) : driver_(context.driver_) {
  driver_.require_usable();
  if (context.stream_ == nullptr) context.activate();
  stream_ = context.stream_;
  displaced_ = driver_.make_current(context.handle_);
}

ContextScope::~ContextScope() {
  try {
    if (displaced_) driver_.make_current(*displaced_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the host will hear of it at its own next call
  }
}

}  // namespace mind::device::gpu
