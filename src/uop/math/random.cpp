// Threefry, the counter-based generator of Salmon, Moraes, Dror and Shaw.
#include <array>

#include "uop/math/functions.h"

namespace mind::uop::math {
namespace {

constexpr int rounds = 20;
constexpr std::array rotations{13, 15, 26, 6, 17, 29, 16, 24};
constexpr uint32_t key_parity = 0x1bd11bda;

UOp low_word(const UOp& x) { return cast(x, u32); }
UOp high_word(const UOp& x) { return cast(x >> 32, u32); }
UOp rotate_left(const UOp& word, int count) { return (word << count) | (word >> (32 - count)); }

}  // namespace

UOp threefry(const UOp& counter, const UOp& key) {
  const std::array keys{low_word(key), high_word(key), low_word(key) ^ high_word(key) ^ key_parity};
  UOp low = low_word(counter) + keys[0], high = high_word(counter) + keys[1];
  for (int done = 1; done <= rounds; ++done) {
    low = low + high;
    high = rotate_left(high, rotations[(done - 1) % rotations.size()]) ^ low;
    if (done % 4 == 0) {
      const int injection = done / 4;
      low = low + keys[injection % 3];
      high = high + (keys[(injection + 1) % 3] + injection);
    }
  }
  return cast(low, u64) | (cast(high, u64) << 32);
}

}  // namespace mind::uop::math
