// For the tests of limits, which must refuse an input before it costs memory.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "mind/runtime.h"
#include "support/file.h"

#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || __has_feature(memory_sanitizer)
#define MIND_SANITIZER_MAPS_MEMORY
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MIND_SANITIZER_MAPS_MEMORY
#endif

namespace files {

/// While it lives, the process can take only 256 MB more than it has. Files that it maps to read are free.
class MemoryCap {
 public:
#ifdef MIND_SANITIZER_MAPS_MEMORY
  static constexpr bool is_enforced = false;
#else
  static constexpr bool is_enforced = true;
#endif

  MemoryCap() {
    getrlimit(RLIMIT_DATA, &usual_);
    const std::string status = mind::support::read_file("/proc/self/status").value();
    const rlim_t used = std::stoull(status.substr(status.find("VmData:") + 7)) << 10;
    capped_ = {std::min<rlim_t>(usual_.rlim_cur, used + (256 << 20)), usual_.rlim_max};
    if (is_enforced) setrlimit(RLIMIT_DATA, &capped_);
  }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap() { setrlimit(RLIMIT_DATA, &usual_); }

  uint64_t bytes() const { return capped_.rlim_cur; }

 private:
  /// Threads, drivers and compilers would count against the cap.
  mind::Runtime runtime_{{.max_threads = 1, .device = "cpu", .cpu_backend = "interp"}};
  rlimit usual_{}, capped_{};
};

/// By doubling, which is quick even where tests are not optimised.
inline std::string repeated(std::string_view part, size_t count) {
  const size_t size = part.size() * count;
  std::string text(part.substr(0, size));
  while (text.size() < size) text.append(text, 0, size - text.size());
  return text;
}

}  // namespace files
