#include "runtime/hooks.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <new>

namespace {

thread_local uint64_t allocated_here = 0, doomed_allocation = 0;
std::atomic<uint64_t> allocated_anywhere = 0, locked_anywhere = 0;
std::atomic<const std::string*> full_folder = nullptr;
std::atomic<int> refused_writes = 0;

bool is_on_the_full_disk(int file) {
  const std::string* folder = full_folder;
  std::error_code no_file;
  return folder != nullptr &&
         std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), no_file).native().starts_with(*folder);
}

}  // namespace

// The other forms, but for the aligned ones, call these; or under a sanitizer they pair up among themselves.
void* operator new(size_t bytes, const std::nothrow_t& /*unused*/) noexcept {
  allocated_anywhere.fetch_add(1, std::memory_order_relaxed);
  return ++allocated_here == doomed_allocation ? nullptr : std::malloc(std::max<size_t>(bytes, 1));
}
void* operator new(size_t bytes) {
  if (void* block = operator new(bytes, std::nothrow)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl*): the linker's names
extern "C" {
int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  locked_anywhere.fetch_add(1, std::memory_order_relaxed);
  return __real_pthread_mutex_lock(mutex);
}

ssize_t __real_write(int file, const void* data, size_t bytes);
ssize_t __wrap_write(int file, const void* data, size_t bytes) {
  if (!is_on_the_full_disk(file)) return __real_write(file, data, bytes);
  if (lseek(file, 0, SEEK_CUR) == 0) return __real_write(file, data, std::min<size_t>(bytes, 20));
  ++refused_writes;
  errno = ENOSPC;
  return -1;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl*)

namespace hooks {

uint64_t allocations() { return allocated_here; }
uint64_t all_allocations() { return allocated_anywhere; }
uint64_t all_locks() { return locked_anywhere; }

FailingAllocation::FailingAllocation(uint64_t number) { doomed_allocation = allocated_here + number; }
FailingAllocation::~FailingAllocation() { doomed_allocation = 0; }

FullDisk::FullDisk(std::string folder) {
  refused_writes = 0;
  full_folder = new std::string(std::move(folder));
}
FullDisk::~FullDisk() { delete full_folder.exchange(nullptr); }
int FullDisk::refusals() { return refused_writes; }

}  // namespace hooks
