// Copies between the host and a GPU, through pinned memory and on streams of their own, so that kernels run meanwhile.
#pragma once

#include <deque>
#include <mutex>

#include "device/gpu/context.h"

namespace mind::device::gpu {

/// Thread-safe. Its streams and buffers are made when they are first needed, and last as long as the process.
///
/// No stream but the kernels' ever writes to a tensor: a large upload lands in a buffer on the GPU, from which that
/// stream copies it in its turn. So memory can be reused as soon as it is released, though kernels have yet to read it.
class Transfers {
 public:
  explicit Transfers(const Context& context) : context_(context) {}

  /// Waits only if every buffer is taken.
  void upload(Address to, const std::byte* from, size_t bytes);
  void download(Fence after, std::byte* to, Address from, size_t bytes);
  Fence fence();
  bool has_reached(Fence fence);
  /// Frees the buffers on the GPU.
  void trim() noexcept;

 private:
  struct Buffer {
    std::byte* host = nullptr;
    Address device = 0;
    /// Follows its last use.
    Event free = nullptr;
  };
  /// Buffers of one size, the one that has waited longest first.
  struct Ring {
    size_t bytes, most;
    std::deque<Buffer> buffers = {};

    /// Waits until it is free. It counts as taken once its event is recorded again.
    Buffer& next(const ContextScope& api);
  };

  void upload_piece(const ContextScope& api, Address to, const std::byte* from, size_t bytes);
  void wait_for_fence(const ContextScope& api, Stream stream, Fence fence);
  /// Of that fence, or a later one if it is forgotten. The caller holds `fencing_`.
  Event event_of(Fence fence) const;

  static constexpr size_t piece_bytes = 4 << 20;

  const Context& context_;

  std::mutex uploading_;
  Ring small_uploads_{128 << 10, 64}, large_uploads_{piece_bytes, 48};
  Stream upload_stream_ = nullptr;
  Event arrived_ = nullptr;

  std::mutex downloading_;
  std::array<Buffer, 2> downloads_;
  Stream download_stream_ = nullptr;

  std::mutex fencing_;
  /// For the latest fences, each at its number modulo the length.
  std::array<Event, 16> fences_{};
  Fence latest_ = 0;
};

}  // namespace mind::device::gpu
