// For targets whose float instructions promise nothing about NaN, infinities and subnormals, and may round the product
// in a multiply-add. Whatever does not round is done on the bits instead.
#include "codegen/lower/passes.h"
#include "uop/build.h"
#include "uop/math/floating.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr math::Format single = math::format_of(f32);

UOp size_bits(const UOp& x) { return bitcast(x, u32) & (single.sign_mask() - 1); }
UOp is_a_number(const UOp& x) { return size_bits(x) <= single.exponent_mask(); }

/// Integers in the order of the floats, with both zeros at 0.
UOp rank_of(const UOp& x) { return bitcast(where(bitcast(x, i32) < 0, 0 - size_bits(x), size_bits(x)), i32); }

UOp compare_bits(Op op, const UOp& a, const UOp& b) {
  if (op == Op::Equal && a == b) return is_a_number(a);
  return binary(op, rank_of(a), rank_of(b)) & is_a_number(a) & is_a_number(b);
}

/// Dekker's product: halves of 12 bits multiply exactly, and so show what the rounded product lost.
UOp compensated_fma(const UOp& a, const UOp& b, const UOp& c) {
  const auto halves = [](const UOp& x) {
    const UOp high = bitcast(bitcast(x, u32) & 0xfffff000, f32);
    return math::Pair{high, x - high};
  };
  const math::Pair x = halves(a), y = halves(b);
  const UOp product = a * b, sum = product + c;
  const UOp lost = x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low;
  const UOp counts = size_bits(lost) - 1 < single.exponent_mask() - 1;  // it is finite, and not zero
  return where(counts, sum + lost, sum);
}

}  // namespace

UOp distrust_floats(const UOp& kernel, const Target& target) {
  if (target.exact_floats) return kernel;
  return transform(kernel, [](const UOp& node, UOps sources) {
    if (!is_elementwise(node.op()) || node[0].dtype() != f32) return node.with(std::move(sources));
    if (is_comparison(node.op())) return compare_bits(node.op(), sources[0], sources[1]);
    if (node.is(Op::Neg)) return bitcast(bitcast(sources[0], u32) ^ single.sign_mask(), f32);
    return math::is_residual(node) ? compensated_fma(sources[0], sources[1], sources[2])
                                   : node.with(std::move(sources));
  });
}

}  // namespace mind::codegen
