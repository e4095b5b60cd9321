// Memory that a kernel has to itself while it runs a shard.
#pragma once

#include <cstddef>
#include <memory>

namespace mind::device::cpu {

/// A block that only grows, aligned to 64 bytes.
class Scratch {
 public:
  /// Loses the contents. Throws LimitError.
  void reserve(size_t bytes);
  void* data() const { return block_.get(); }

 private:
  struct Free {
    void operator()(void* block) const;
  };
  std::unique_ptr<void, Free> block_;
  size_t bytes_ = 0;
};

/// Takes the calling thread's Scratch away for a scope, so that a nested launch gets another.
class ScratchLease {
 public:
  /// Throws LimitError.
  explicit ScratchLease(size_t bytes);
  ~ScratchLease();
  /// Null if no bytes were asked for.
  void* data() const { return scratch_ ? scratch_->data() : nullptr; }

 private:
  std::unique_ptr<Scratch> scratch_;
};

}  // namespace mind::device::cpu
