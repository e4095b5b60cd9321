// What one core can do at best: multiply-adds that wait for nothing, and reading memory in order.
#include <stddef.h>

#ifdef __AVX512F__
typedef float Vector __attribute__((vector_size(64)));
#elif defined(__AVX__)
typedef float Vector __attribute__((vector_size(32)));
#else
typedef float Vector __attribute__((vector_size(16)));
#endif

// Enough chains to hide the latency, few enough for 16 registers. One stream alone leaves the prefetcher half idle.
enum { chains = 12, streams = 8 };

// Volatile, so that the compiler can neither know the operands nor drop the results.
static volatile Vector unknown;

// Returns the operations that it did.
double multiply_add(size_t steps) {
  Vector totals[chains], a = unknown + 0.5f, b = unknown + 0.3f;
  for (int i = 0; i < chains; ++i) totals[i] = unknown;
  for (size_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (int i = 0; i < chains; ++i) totals[i] = totals[i] * a + b;
  }
  for (int i = 0; i < chains; ++i) unknown = totals[i];
  return 2.0 * chains * (sizeof(Vector) / sizeof(float)) * steps;
}

// Returns the bytes that it read.
double read_memory(const Vector* data, size_t bytes) {
  const size_t length = (bytes / sizeof(Vector) / streams - 1) | 1;  // Odd, so that the streams use different sets.
  Vector totals[streams] = {{0}};
  for (size_t at = 0; at < length; ++at) {
#pragma GCC unroll 8
    for (int i = 0; i < streams; ++i) totals[i] += data[i * length + at];
  }
  for (int i = 0; i < streams; ++i) unknown = totals[i];
  return (double)(length * streams * sizeof(Vector));
}
