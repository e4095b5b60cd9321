// One GPU as its driver sees it.
#pragma once

#include <atomic>

#include "device/gpu/driver.h"
#include "support/fork_safe_mutex.h"

namespace mind::device::gpu {

/// The primary context, and the one stream that orders all of our work. They take time and much of the GPU's memory, so
/// the first ContextScope makes them.
class Context {
 public:
  /// Throws DeviceError if there is no such GPU.
  Context(const Driver& driver, int ordinal);

  const Driver& driver() const { return driver_; }
  int device() const { return device_; }
  std::string description() const;
  size_t memory_bytes() const;
  /// By the driver's own number for it.
  int attribute(int which) const;

  void synchronize() const;
  /// Waits for the stream, then frees something that kernels may have been using. Failures are dropped: after a fault,
  /// after a fork and at exit the driver is out of reach, and there is nothing left to free.
  void dispose(const std::function<void(const Driver&)>& free) const noexcept;

 private:
  friend class ContextScope;
  void activate() const;

  const Driver& driver_;
  int device_ = 0;
  mutable support::ForkSafeMutex activation_;
  mutable ContextHandle handle_ = 0;
  /// Null until `handle_` is ready too.
  mutable std::atomic<Stream> stream_ = nullptr;
};

/// The driver, with a context current on this thread. If the host had another, that is put back afterwards.
class ContextScope {
 public:
  explicit ContextScope(const Context& context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

  const Driver* operator->() const { return &driver_; }
  Stream stream() const { return stream_; }

 private:
  friend class Context;
  ContextScope(const Driver& driver, ContextHandle handle) : driver_(driver), displaced_(driver.make_current(handle)) {}

  const Driver& driver_;
  std::optional<ContextHandle> displaced_;
  Stream stream_ = nullptr;
};

}  // namespace mind::device::gpu
