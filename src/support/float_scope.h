// Shields arithmetic from the floating-point modes of the host program.
#pragma once

#include <cstdint>

namespace mind::support {

/// While it lives, this thread rounds to nearest, keeps subnormals and never traps (x87 `long double` aside).
/// Writing the control register is slow, so that is done only where the host has changed it.
class StrictFloatScope {
 public:
  StrictFloatScope() : saved_(read()) {
    if (!was_strict()) write(strict);
  }
  ~StrictFloatScope() {
    if (!was_strict()) write(saved_);
  }
  StrictFloatScope(const StrictFloatScope&) = delete;
  StrictFloatScope& operator=(const StrictFloatScope&) = delete;

 private:
#if defined(__x86_64__)
  using Register = uint32_t;  // MXCSR
  static constexpr Register strict = 0x1f80, status_flags = 0x3f;
  static Register read() { return __builtin_ia32_stmxcsr(); }
  static void write(Register value) { asm volatile("ldmxcsr %0" : : "m"(value) : "memory"); }
#elif defined(__aarch64__)
  using Register = uint64_t;  // FPCR
  static constexpr Register strict = 0, status_flags = 0;
  static Register read() {
    Register value;
    asm volatile("mrs %0, fpcr" : "=r"(value));
    return value;
  }
  static void write(Register value) { asm volatile("msr fpcr, %0" : : "r"(value) : "memory"); }
#else
#error "MIND runs on x86-64 and AArch64"
#endif

  bool was_strict() const { return (saved_ & ~status_flags) == strict; }

  Register saved_;
};

}  // namespace mind::support
