// As much of HIP's language as MIND's kernels and tests use, for the host's clang.
#pragma once

#include "hip_module.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): HIP's names
#define __HIPCC_RTC__
#define __global__
#define __device__
#define __launch_bounds__(threads)
#define __shared__ static

static const HipThread* hip_thread;
#define threadIdx (hip_thread->thread)
#define blockIdx (hip_thread->workgroup)
#define blockDim (hip_thread->grid.threads)
#define gridDim (hip_thread->grid.workgroups)

inline double sqrt(double x) { return __builtin_sqrt(x); }
inline float ldexpf(float x, int exponent) { return __builtin_ldexpf(x, exponent); }
static inline void __syncthreads() { hip_thread->barrier(); }

template <class T>
static T __shfl(T value, int lane, int width) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = hip_thread->shuffle(bits, lane, width);
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

#define HIP_VECTORS(stem, T)                                 \
  struct alignas(2 * sizeof(T)) stem##2 { T x, y; };         \
  struct alignas(4 * sizeof(T)) stem##4 { T x, y, z, w; };   \
  inline stem##2 make_##stem##2(T x, T y) { return {x, y}; } \
  inline stem##4 make_##stem##4(T x, T y, T z, T w) { return {x, y, z, w}; }
HIP_VECTORS(float, float)
HIP_VECTORS(double, double)
HIP_VECTORS(int, int)
HIP_VECTORS(uint, unsigned)
HIP_VECTORS(longlong, long long)
HIP_VECTORS(ulonglong, unsigned long long)
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

template <auto function>
struct HipEntry;

template <class... Parameters, void (*function)(Parameters...)>
struct HipEntry<function> {
  static constexpr unsigned bytes[] = {sizeof(Parameters)..., 0};

  static void run(const HipThread* thread, const void* arguments) {
    hip_thread = thread;
    const auto* next = static_cast<const unsigned long long*>(arguments);
    struct InOrder {
      explicit InOrder(Parameters... values) { function(values...); }
    };
    InOrder{*reinterpret_cast<const Parameters*>(next++)...};
  }

  static constexpr HipKernel describe(const char* name, bool cooperates) {
    return {name, sizeof...(Parameters), bytes, cooperates, run};
  }
};
