// Of a weights file, after its header. Both C and C++ compile this.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// It loses nothing of either operand, so a change to any one word changes the checksum.
static inline uint64_t absorb(uint64_t sum, uint64_t word) {
  sum = (sum ^ word) * 0xd6e8feb86659fd93U;
  return sum ^ (sum >> 29);
}

// `bytes` is a multiple of 32. With four sums it keeps up with memory.
static inline uint64_t checksum(const char* data, size_t bytes) {
  uint64_t a = 1, b = 2, c = 3, d = 4, words[4];
  for (size_t done = 0; done < bytes; done += sizeof words) {
    memcpy(words, data + done, sizeof words);
    a = absorb(a, words[0]), b = absorb(b, words[1]), c = absorb(c, words[2]), d = absorb(d, words[3]);
  }
  return absorb(absorb(absorb(a, b), c), d);
}
