#include "jit/storage.h"

#include "mind/error.h"
#include "support/format.h"
#include "uop/type.h"

namespace mind::exec {

void MemoryAccount::require_room(uint64_t bytes, uint64_t taken) const {
  if (limit == 0 || (bytes <= limit && taken <= limit - bytes)) return;
  support::fail<LimitError>("{} more bytes, with {} in use, would exceed max_memory_mb = {}", bytes, taken,
                            limit >> 20);
}

Storage::Storage(device::Device& device, size_t bytes, std::shared_ptr<MemoryAccount> account)
    : device_(device), bytes_(bytes), account_(std::move(account)) {
  const uint64_t in_use = account_ ? account_->in_use += bytes : 0;
  try {
    if (account_) account_->require_room(bytes, in_use - bytes);
    address_ = device.allocate(bytes);
  } catch (...) {
    if (account_) account_->in_use -= bytes;
    throw;
  }
  for (uint64_t peak = account_ ? account_->peak.load() : 0; peak < in_use;) {
    if (account_->peak.compare_exchange_weak(peak, in_use)) break;
  }
}

Storage::~Storage() {
  if (account_) account_->in_use -= bytes_;
  if (!loan_) {
    device_.release(address_, bytes_);
    return;
  }
  try {
    if (loan_->owner) device_.synchronize();  // the lender knows nothing of kernels that are still to run
  } catch (const std::exception&) {           // NOLINT(bugprone-empty-catch): the device is lost, so none will
  }
}

bool Storage::is_complete() {
  if (device_.is_host()) return true;
  if (finished_ == 0) finish_at(device_.fence());  // or later work could keep it from ever being so
  return device_.has_reached(finished_);
}

size_t bytes_of(int64_t elements, DType dtype) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(elements, uop::size_of(dtype), &bytes))
    throw LimitError("a tensor is too large to allocate");
  return bytes;
}

}  // namespace mind::exec
