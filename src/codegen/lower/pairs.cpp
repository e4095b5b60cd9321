#include "codegen/lower/pairs.h"

#include "uop/build.h"
#include "uop/math/floating.h"

namespace mind::codegen::pairs {
namespace {

using namespace uop;

UOp one_if(const UOp& condition) { return where(condition, constant(u32, 1), 0); }
Pair zero() { return extended(constant(u32, 0), false); }
UOp is_negative(const Pair& x) { return bitcast(x.high, i32) < 0; }

UOp less(const Pair& a, const Pair& b, bool has_sign) {
  const DType top = has_sign ? i32 : u32;
  return (bitcast(a.high, top) < bitcast(b.high, top)) | (equal(a.high, b.high) & (a.low < b.low));
}

Pair add(const Pair& a, const Pair& b) {
  const UOp low = a.low + b.low;
  return {low, a.high + b.high + one_if(low < a.low)};
}

Pair subtract(const Pair& a, const Pair& b) { return {a.low - b.low, a.high - b.high - one_if(a.low < b.low)}; }

Pair negated_if(const UOp& condition, const Pair& x) { return select(condition, subtract(zero(), x), x); }

Pair multiply(const Pair& a, const Pair& b) {
  const auto bottom = [](const UOp& word) { return word & 0xffff; };
  const auto top = [](const UOp& word) { return word >> 16; };
  const UOp first = top(a.low) * bottom(b.low) + top(bottom(a.low) * bottom(b.low));
  const UOp second = bottom(a.low) * top(b.low) + bottom(first);
  return {a.low * b.low, top(a.low) * top(b.low) + top(first) + top(second) + a.low * b.high + a.high * b.low};
}

// What crosses from one word to the other moves in two steps, as no shift may be by 32.

Pair shift_left(const Pair& x, const UOp& count) {
  const UOp by = count & 31, low = x.low << by;
  return select(count < 32, {low, (x.high << by) | (x.low >> 1 >> (31 - by))}, {constant(u32, 0), low});
}

Pair shift_right(const Pair& x, const UOp& count, bool has_sign) {
  const UOp by = count & 31;
  const UOp high = has_sign ? bitcast(bitcast(x.high, i32) >> bitcast(by, i32), u32) : x.high >> by;
  return select(count < 32, {(x.low >> by) | (x.high << 1 << (31 - by)), high}, extended(high, has_sign));
}

UOp roughly(const Pair& x) { return cast(x.high, f32) * 0x1p32 + cast(x.low, f32); }

/// Each step takes away a multiple of the divisor that floats estimate, on the low side by more than they can err. That
/// settles 18 bits of the quotient, so after four it is short by one at most.
Pair divide(Op op, Pair rest, const Pair& divisor) {
  const UOp reciprocal = (1 - 0x1p-19) / roughly(divisor);
  Pair quotient = zero();
  for (int step = 0; step < 4; ++step) {
    const Pair part = truncated(roughly(rest) * reciprocal, false);
    quotient = add(quotient, part);
    rest = subtract(rest, multiply(part, divisor));
  }
  const UOp done = less(rest, divisor, false);
  return op == Op::Div ? add(quotient, extended(one_if(~done), false)) : select(done, rest, subtract(rest, divisor));
}

Pair divide_signed(Op op, const Pair& a, const Pair& b) {
  const Pair size = divide(op, negated_if(is_negative(a), a), negated_if(is_negative(b), b));
  return negated_if(op == Op::Div ? is_negative(a) ^ is_negative(b) : is_negative(a), size);
}

}  // namespace

Pair extended(const UOp& word, bool has_sign) {
  return {word, has_sign ? bitcast(bitcast(word, i32) >> 31, u32) : constant(u32, 0)};
}

Pair select(const UOp& condition, const Pair& then, const Pair& otherwise) {
  return {where(condition, then.low, otherwise.low), where(condition, then.high, otherwise.high)};
}

Pair arithmetic(Op op, const Pair& a, const Pair& b, bool has_sign) {
  switch (op) {
    case Op::Neg: return subtract(zero(), a);
    case Op::Not: return {~a.low, ~a.high};
    case Op::Add: return add(a, b);
    case Op::Sub: return subtract(a, b);
    case Op::Mul: return multiply(a, b);
    case Op::Max: return select(less(a, b, has_sign), b, a);
    case Op::Min: return select(less(a, b, has_sign), a, b);
    case Op::Div:
    case Op::Rem: return has_sign ? divide_signed(op, a, b) : divide(op, a, b);
    case Op::ShiftLeft: return shift_left(a, b.low);
    case Op::ShiftRight: return shift_right(a, b.low, has_sign);
    default: return {binary(op, a.low, b.low), binary(op, a.high, b.high)};
  }
}

UOp comparison(Op op, const Pair& a, const Pair& b, bool has_sign) {
  if (op == Op::Equal) return equal(a.low, b.low) & equal(a.high, b.high);
  return op == Op::Less ? less(a, b, has_sign) : ~less(b, a, has_sign);
}

UOp to_float(const Pair& x, bool has_sign) {
  if (has_sign) return math::flip_sign(to_float(negated_if(is_negative(x), x), false), x.high);
  // 48 bits are two exact floats, whose sum rounds once. Of any below those, it only matters whether one is set.
  const UOp fits = x.high < 0x10000;
  const Pair top = shift_right(x, constant(u32, 16), false);
  const auto [low, high] = select(fits, x, {top.low | one_if(~equal(x.low & 0xffff, 0)), top.high});
  const UOp sum = cast((high << 8) | (low >> 24), f32) * 0x1p24 + cast(low & 0xffffff, f32);
  return sum * cast(where(fits, constant(u32, 1), 0x10000), f32);
}

Pair truncated(const UOp& x, bool has_sign) {
  if (has_sign) return negated_if(bitcast(x, i32) < 0, truncated(math::magnitude(x), false));
  const UOp high = make(Op::Truncate, u32, {x * 0x1p-32});
  return {make(Op::Truncate, u32, {x - cast(high, f32) * 0x1p32}), high};
}

}  // namespace mind::codegen::pairs
