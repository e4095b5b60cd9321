// Memory on a device, and the limit on it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "device/device.h"
#include "mind/dtype.h"

namespace mind::exec {

/// Apart from its Context, because tensors may outlive that.
struct MemoryAccount {
  std::atomic<uint64_t> in_use = 0, peak = 0;
  uint64_t limit = 0;

  /// Throws LimitError unless that many more bytes fit beside `taken`.
  void require_room(uint64_t bytes, uint64_t taken) const;
};

/// A block of a device's memory. Values don't change, so any number of tensors may share one.
class Storage {
 public:
  /// Throws LimitError. `account` may be null.
  Storage(device::Device& device, size_t bytes, std::shared_ptr<MemoryAccount> account);
  /// Memory that `owner` keeps alive. No kernel writes to it, and no limit counts it.
  struct Loan {
    device::Address address;
    std::shared_ptr<const void> owner;
    /// Whether the lender may write to it.
    bool changes;
  };
  Storage(device::Device& device, size_t bytes, Loan loan)
      : device_(device), bytes_(bytes), address_(loan.address), loan_(std::move(loan)) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  /// Of a loan that only its maker can reach.
  void point_at(device::Address address, size_t bytes) { address_ = address, bytes_ = bytes; }

  size_t bytes() const { return bytes_; }
  device::Address address() const { return address_; }
  bool is_borrowed() const { return loan_.has_value(); }
  /// Whether the contents may change without a new `version`.
  bool is_volatile() const { return loan_ && loan_->changes; }
  /// Counts the plans that have written over it.
  uint64_t version() const { return version_; }
  void overwrite() {
    ++version_;
    finish_at(0);
  }
  /// Notes that the contents are complete there, so that a read need not wait for later work.
  void finish_at(device::Fence fence) { finished_.store(fence, std::memory_order_relaxed); }
  /// Whether the kernels that write it have ended.
  bool is_complete();
  void download(void* to, size_t bytes) const { device_.download_after(finished_, to, address_, bytes); }

 private:
  friend class Context;
  device::Device& device_;
  size_t bytes_ = 0;
  std::shared_ptr<MemoryAccount> account_;
  device::Address address_ = 0;
  std::optional<Loan> loan_;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<device::Fence> finished_ = 0;
};
using StoragePtr = std::shared_ptr<Storage>;

/// The size of an array. Throws LimitError if that overflows.
size_t bytes_of(int64_t elements, DType dtype);

}  // namespace mind::exec
