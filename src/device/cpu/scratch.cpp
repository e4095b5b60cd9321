#include "device/cpu/scratch.h"

#include <pthread.h>

#include <cstdlib>

#include "mind/error.h"
#include "support/format.h"

namespace mind::device::cpu {
namespace {

/// Not a thread_local: the main thread's would be gone before the destructors of globals, which may launch kernels.
pthread_key_t spare_key() {
  static const pthread_key_t key = [] {
    pthread_key_t created;
    if (pthread_key_create(&created, [](void* spare) { delete static_cast<Scratch*>(spare); }) != 0) {
      throw LimitError("the process has no thread-specific keys left");
    }
    return created;
  }();
  return key;
}

std::unique_ptr<Scratch> exchange_spare(std::unique_ptr<Scratch> replacement) {
  std::unique_ptr<Scratch> spare(static_cast<Scratch*>(pthread_getspecific(spare_key())));
  pthread_setspecific(spare_key(), replacement.release());
  return spare;
}

}  // namespace

void Scratch::Free::operator()(void* block) const { std::free(block); }

void Scratch::reserve(size_t bytes) {
  if (bytes <= bytes_) return;
  void* block = nullptr;
  if (posix_memalign(&block, 64, bytes) != 0) {
    support::fail<LimitError>("out of memory: cannot allocate {} bytes of scratch for a kernel", bytes);
  }
  block_.reset(block);
  bytes_ = bytes;
}

ScratchLease::ScratchLease(size_t bytes) {
  if (bytes == 0) return;
  scratch_ = exchange_spare(nullptr);
  if (!scratch_) scratch_ = std::make_unique<Scratch>();
  scratch_->reserve(bytes);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only making the key can throw, which the constructor has done.
ScratchLease::~ScratchLease() {
  if (scratch_) exchange_spare(std::move(scratch_));
}

}  // namespace mind::device::cpu
