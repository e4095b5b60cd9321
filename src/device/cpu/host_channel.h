// The host's Channel. Its work is done when a call returns, so it only has to hold a kernel's scratch.
#pragma once

#include <cstring>

#include "device/channel.h"
#include "device/cpu/scratch.h"
#include "mind/error.h"

namespace mind::device::cpu {

struct HostChannel final : Channel {
  void use_stream(void* /*stream*/) override { throw DeviceError("use_stream: the CPU has no streams"); }

  void copy(Address to, Address from, size_t bytes) override {
    if (bytes > 0) std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), bytes);
  }

  uint64_t read(Address from, size_t bytes) override {
    uint64_t word = 0;
    copy(reinterpret_cast<Address>(&word), from, bytes);
    return word;
  }

  /// For a launch that the pool doesn't serve.
  Scratch scratch;
};

}  // namespace mind::device::cpu
