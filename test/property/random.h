// Seeds and choices for property tests. MIND_TEST_SEEDS=first:count runs other seeds than the usual few.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <utility>
#include <vector>

#include "uop/type.h"

namespace mind::property {

/// Runs `test` on each seed. A failure names its seed, and an exception fails that seed alone.
void for_each_seed(int usual_count, const std::function<void(uint64_t seed)>& test);

/// The same choices with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next();
  /// Both ends included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(next() % (high - low + 1)); }
  int below(size_t count) { return static_cast<int>(next() % count); }
  bool one_in(int count) { return below(count) == 0; }

  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }
  template <class T>
  T pick(const std::vector<T>& items) {
    return items[below(items.size())];
  }
  template <class T>
  std::vector<T> shuffled(std::vector<T> items) {
    for (size_t count = items.size(); count > 1; --count) std::swap(items[count - 1], items[below(count)]);
    return items;
  }

  DType dtype() { return static_cast<DType>(between(0, static_cast<int>(f64))); }
  /// One value in `edge_odds` is an extreme, a zero, a subnormal, an infinity or a NaN; with 0, none is.
  std::vector<uop::Bits> values(DType dtype, int64_t count, int edge_odds);

 private:
  uint64_t state_;
};

/// Any two NaNs count as the same.
bool same_bits(uop::Bits a, uop::Bits b, DType dtype);

}  // namespace mind::property
