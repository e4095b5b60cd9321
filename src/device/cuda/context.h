// One GPU as the driver sees it.
#pragma once

#include "device/cuda/driver.h"

namespace mind::device::cuda {

/// The primary context, which other libraries in the process share, and the one stream that orders all of our work.
struct Context {
  /// Throws DeviceError if there is no such GPU.
  explicit Context(int ordinal);

  int attribute(Attribute which) const;
  size_t memory_bytes() const;

  /// Waits for the stream, then frees something that kernels may have been using. Failures are dropped: after a fault,
  /// after a fork and at exit the driver is out of reach, and there is nothing left to free.
  void dispose(const std::function<void(const Driver&)>& free) const noexcept;

  int device = 0;
  ContextHandle handle = nullptr;
  Stream stream = nullptr;
};

/// The driver, with a context current on this thread. If the host had another, that is put back afterwards.
class ContextScope {
 public:
  explicit ContextScope(const Context& context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

  const Driver* operator->() const { return &api_; }

 private:
  const Driver& api_ = driver();
  ContextHandle displaced_ = nullptr;
};

}  // namespace mind::device::cuda
