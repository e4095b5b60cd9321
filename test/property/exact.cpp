#include "property/exact.h"

#include "tensor/realize.h"
#include "uop/evaluate.h"

namespace mind::property {
namespace {

/// Not a whole number of words in any narrow type.
constexpr int64_t operand_count = 1001;

/// Edges, and then random bits of every length.
Tensor varied_operand(Random& random, DType dtype) {
  Elements values = random.values(dtype, operand_count, 2), packed(operand_count);
  for (int64_t i = 0; i < operand_count; ++i) {
    const uop::Bits bits = random.next() >> random.below(64);
    const bool is_edge = i < operand_count / 3 || dtype == bool_;
    uop::write_element(packed.data(), dtype, i, is_edge ? values[i] : random.one_in(2) ? bits : ~bits);
  }
  return detail::from_host(packed.data(), operand_count, dtype, {operand_count});
}

}  // namespace

Tensors exact_operations(DType dtype) {
  Random random(static_cast<uint64_t>(dtype));
  const Tensor a = varied_operand(random, dtype), b = varied_operand(random, dtype);
  Tensors results{a < b, a <= b, a == b, maximum(a, b), minimum(a, b), where(a != 0, a, b)};
  if (uop::is_integer(dtype)) {
    results.insert(results.end(), {a + b, a - b, a * b, -a, ~a, a & b, a ^ b, floor_div(a, b), a % b, abs(a)});
    const Tensor count = b & (8 * uop::size_of(dtype) - 1);
    results.insert(results.end(), {bitwise_left_shift(a, count), bitwise_right_shift(a, count)});
  }
  if (dtype == f32) {
    const Tensor rows = a.reshape({143, 7});
    results.insert(results.end(), {-a, abs(a), max(rows, 1), argmin(rows, 1), argsort(rows, 1)});
  }
  for (int to = 0; to < static_cast<int>(f64); ++to) results.push_back(a.cast(static_cast<DType>(to)));
  return results;
}

}  // namespace mind::property
