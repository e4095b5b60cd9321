// Counting and failing what the library asks of the system.
#pragma once

#include <cstdint>
#include <string>

namespace hooks {

/// The linker diverts calls of the C library only where MIND is part of this binary.
inline constexpr bool sees_system_calls = MIND_IS_STATIC;
/// A sanitizer takes address space, memory and time of its own.
inline constexpr bool is_sanitized = MIND_IS_SANITIZED;

// By this thread so far, and by all.
uint64_t allocations();
uint64_t all_allocations();
uint64_t all_locks();

/// While it lives, this thread's allocation with that number throws std::bad_alloc, counting from 1.
struct FailingAllocation {
  explicit FailingAllocation(uint64_t number);
  ~FailingAllocation();
};

/// While it lives, files in the folder take a few bytes, and then no more.
struct FullDisk {
  explicit FullDisk(std::string folder);
  ~FullDisk();
  static int refusals();
};

}  // namespace hooks
