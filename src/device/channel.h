// A way to a device for one thread at a time, on which nothing allocates or takes a lock.
#pragma once

#include "device/device.h"

namespace mind::device {

/// Its launches and copies take effect in order.
class Channel {
 public:
  virtual ~Channel() = default;
  /// From now on its work goes to this stream of the driver's, and is not ordered with the device's own.
  /// Throws DeviceError if the device has no streams.
  virtual void use_stream(void* stream) = 0;

  virtual void copy(Address to, Address from, size_t bytes) = 0;
  /// Waits for 1 to 8 bytes, which are the low ones of the result.
  virtual uint64_t read(Address from, size_t bytes) = 0;

  /// Notes the end of its work so far, of which the other two ask.
  virtual void mark() {}
  virtual bool has_reached_mark() { return true; }
  virtual void wait_for_mark() {}

  void synchronize() {
    mark();
    wait_for_mark();
  }
};

}  // namespace mind::device
