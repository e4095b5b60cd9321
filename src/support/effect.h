// Work that another library does at its place in a plan, as a collective is.
#pragma once

#include <cstdint>
#include <span>

namespace mind::support {

/// Slots are as a kernel's. The first only orders the effects, and on a GPU it must be left alone.
struct Effect {
  using Slots = std::span<const uint64_t>;

  const char* name;
  /// On the host, once in every run. For a GPU that may be ahead of the kernels before it.
  void (*run)(Slots slots);
  /// Only for a GPU, whose context is current: puts work on the stream, which may be recording a graph.
  void (*enqueue)(Slots slots, void* stream) = nullptr;
};

}  // namespace mind::support
