#include "property/random.h"

#include <doctest/doctest.h>

#include <array>
#include <bit>
#include <cmath>
#include <iostream>
#include <limits>
#include <string>

#include "support/environment.h"
#include "uop/build.h"
#include "uop/evaluate.h"

namespace mind::property {
namespace {

using namespace uop;

Bits random_double(Random& random, bool edge) {
  constexpr double infinity = std::numeric_limits<double>::infinity(), nan = std::numeric_limits<double>::quiet_NaN();
  const double magnitude = edge ? random.pick({0.0, 0.0, 1.0, infinity, nan, 1e-3, 1e-6, 1e-40, 1e-310, 3e38, 1e308})
                                : static_cast<double>(random.next() >> 11) * 0x1p-52;
  return std::bit_cast<Bits>(random.one_in(2) ? magnitude : -magnitude);
}

Bits random_integer(Random& random, DType dtype, bool edge) {
  const Bits sign = Bits{1} << (size_of(dtype) * 8 - 1);
  return edge ? random.pick({sign, sign - 1, ~Bits{0}, random.next()}) : random.between(is_signed(dtype) ? -9 : 0, 9);
}

}  // namespace

void for_each_seed(int usual_count, const std::function<void(uint64_t)>& test) {
  const std::optional<std::string> asked = support::environment("MIND_TEST_SEEDS");
  const std::string wanted = asked.value_or("0:" + std::to_string(usual_count));
  const size_t colon = wanted.find(':');
  const uint64_t first = std::stoull(wanted);
  const uint64_t count = colon == std::string::npos ? 1 : std::stoull(wanted.substr(colon + 1));
  for (uint64_t seed = first; seed < first + count; ++seed) {
    if (asked) std::cerr << "seed " << seed << '\r';  // a crash logs nothing
    INFO("MIND_TEST_SEEDS=", seed, ":1");
    CHECK_NOTHROW(test(seed));
  }
}

uint64_t Random::next() {  // SplitMix64
  uint64_t bits = state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

std::vector<Bits> Random::values(DType dtype, int64_t count, int edge_odds) {
  Evaluator convert({cast(operand(is_float(dtype) ? f64 : i64, 0), dtype)});
  std::vector<Bits> all(count);
  for (Bits& value : all) {
    const bool edge = edge_odds > 0 && one_in(edge_odds);
    value = dtype == bool_    ? below(2)
            : is_float(dtype) ? random_double(*this, edge)
                              : random_integer(*this, dtype, edge);
    value = convert({&value, 1})[0];
  }
  return all;
}

bool same_bits(Bits a, Bits b, DType dtype) {
  const auto is_nan = [&](Bits bits) { return std::isnan(to_scalar(bits, dtype).as<double>()); };
  return a == b || (is_float(dtype) && is_nan(a) && is_nan(b));
}

}  // namespace mind::property
