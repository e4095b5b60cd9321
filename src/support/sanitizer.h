// Telling AddressSanitizer of memory that MIND divides or keeps for itself. In other builds these do nothing.
#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define MIND_HAS_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define MIND_HAS_ADDRESS_SANITIZER
#endif
#endif

#ifdef MIND_HAS_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace mind::support {

#ifdef MIND_HAS_ADDRESS_SANITIZER
inline constexpr bool checks_addresses = true;
inline void forbid_access(const void* start, size_t bytes) { __asan_poison_memory_region(start, bytes); }
inline void allow_access(const void* start, size_t bytes) { __asan_unpoison_memory_region(start, bytes); }
#else
inline constexpr bool checks_addresses = false;
inline void forbid_access(const void* /*start*/, size_t /*bytes*/) {}
inline void allow_access(const void* /*start*/, size_t /*bytes*/) {}
#endif

}  // namespace mind::support
