// One GPU as wgpu offers it, and the logical device on it.
#pragma once

#include <mutex>

#include "device/webgpu/api.h"
#include "support/format.h"

namespace mind::device::webgpu {

struct Adapter {
  /// Discrete GPUs come first, and software drivers last. Throws DeviceError if there are too few.
  static Adapter find(int ordinal);

  Handle handle;
  std::string name, driver;
  uint32_t type;
  Limits limits;
  bool has_timestamps;
};

/// Thread-safe, and never closed.
class Connection {
 public:
  explicit Connection(const Adapter& given);

  /// Throws DeviceError once the driver has given up on it, as wgpu would then end the process.
  Handle device() const;

  const Adapter& adapter;

 private:
  Handle device_ = nullptr;
  mutable std::mutex mutex_;
  std::string loss_;
};

/// wgpu reports an error to a callback, before the call returns. This is the thread's first since it last asked.
struct Failure {
  uint32_t type = 0;
  std::string message;

  static Failure take();
  explicit operator bool() const { return type != 0; }
};

/// Throws the thread's Failure, if there is one: LimitError if memory ran out, and else DeviceError.
void check(std::string_view action);

}  // namespace mind::device::webgpu
