// A device's buffers, and the commands on them. Commands are submitted in batches, and run in order.
#pragma once

#include <deque>
#include <functional>
#include <unordered_map>
#include <vector>

#include "device/device.h"
#include "device/webgpu/adapter.h"

namespace mind::device::webgpu {

struct Pipeline {
  Owned pipeline, layout;
  /// The first slots of a launch are their addresses.
  size_t buffers;
};

/// Thread-safe. WebGPU has no pointers, so an Address is a buffer's number above an offset into it.
class Queue {
 public:
  static constexpr int offset_bits = 36;
  static constexpr uint64_t most_block_bytes = uint64_t{1} << (offset_bits - 1);

  explicit Queue(const Connection& connection);

  /// Gives 0 when memory has run out.
  Address acquire(size_t bytes);
  void free(Address address) noexcept;

  // These move whole words. A block has room for that, as its size is a multiple of 64 bytes.
  void upload(Address to, const void* from, size_t bytes);
  void download(void* to, Address from, size_t bytes);
  void copy(Address to, Address from, size_t bytes);

  void launch(const Pipeline& pipeline, const Launch& launch);
  void synchronize();
  /// Needs an adapter that has timestamps.
  double time(const std::function<void()>& work);

 private:
  struct Block {
    Owned buffer;
    uint64_t bytes;
  };

  std::unique_lock<std::mutex> lock();
  Owned new_buffer(uint64_t usage, uint64_t bytes) const;
  GroupEntry locate(Address address) const;
  GroupEntry pass_arguments(std::span<const uint64_t> scalars, uint32_t first_group);
  void read(void* to, Handle from, uint64_t offset, size_t bytes);
  void stamp(Handle queries, uint32_t number);

  /// Of the batch that is being recorded. The first closes the second.
  Handle encoder();
  Handle pass();
  void submit();
  void wait();

  const Connection& connection_;
  const Api& api_ = api();
  Handle queue_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Block> blocks_;
  uint64_t last_block_ = 0;

  Owned encoder_{nullptr, api_.release_encoder}, pass_{nullptr, api_.release_pass};
  Owned argument_buffer_, readback_;
  /// Of the batch's launches, as `argument_buffer_` is to hold them.
  std::vector<uint64_t> arguments_;
  size_t commands_ = 0, uploaded_bytes_ = 0;
  std::deque<uint64_t> in_flight_;
};

}  // namespace mind::device::webgpu
