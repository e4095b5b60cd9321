// The algebra of indices, on random expressions. Evaluating one also checks the bounds of each of its nodes.
#include <doctest/doctest.h>

#include "uop/build.h"
#include "uop/expressions.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/print.h"
#include "uop/simplify.h"

namespace mind::property {
namespace {

using namespace uop;

constexpr int trials = 8;

TEST_CASE("simplify ends, and keeps the value of an index expression") {
  for_each_seed(1500, [](uint64_t seed) {
    Expressions expressions(seed);
    const UOp position = expressions.index(1 + expressions.random.below(4));
    const UOp before = seed % 3 == 0 ? position < expressions.index(1) : position;
    INFO(to_string(before));
    const UOp after = simplify(before);
    INFO(to_string(after));
    for (int trial = 0; trial < trials; ++trial) {
      Point point = expressions.point(before);
      CHECK(point.value(after) == point.value(before));
    }
  });
}

TEST_CASE("simplify ends on digits of a vector that are zero in every lane") {
  const UOp lanes = make(Op::Lanes, {index_type, 16}, {});
  for (int radix = 1; radix < 7; ++radix) {
    for (const UOp& zero : {floor_div(lanes % radix, radix), floor_div(lanes, radix) % 1}) {
      const UOp sum = simplify(floor_div(lanes, 4) + zero);
      CHECK(sum.lanes() == 16);
      CHECK(sum.bounds().within(0, 3));
    }
  }
}

TEST_CASE("is_negative holds only for what is negative") {
  for_each_seed(1500, [](uint64_t seed) {
    Expressions expressions(seed);
    const UOp difference = expressions.index(1 + expressions.random.below(3)) - expressions.index(1);
    INFO(to_string(difference));
    // Shifted so that it is zero at one point, it is as nearly negative as it can be.
    for (int trial = 0; trial < trials; ++trial) {
      const auto value = static_cast<int64_t>(expressions.point(difference).value(difference));
      CHECK_FALSE(is_negative(Polynomial(difference) - value));
      CHECK_FALSE(is_negative(Polynomial(simplify(difference)) - value));
    }
  });
}

TEST_CASE("a range is known to be less than its symbolic extent") {
  const UOp n = make(Op::Symbol, {}, Variable{"n", 0, 1, 1000});
  const UOp row = range({0}, index(7)), column = range({1}, n), position = row * n + column;
  CHECK(proves_less(position, n * 7));
  CHECK_FALSE(proves_less(position, n * 7 - 1));
  CHECK(simplify(floor_div(position, n)) == row);
  CHECK(simplify(position % n) == column);
}

}  // namespace
}  // namespace mind::property
