// 16-bit floats on a target with instructions that convert them. Values stay in the words that they come in, so a
// conversion is one instruction, and two that are stored together share it.
#include "codegen/lower/passes.h"
#include "uop/build.h"
#include "uop/math/expand.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }

UOp round_pair(const UOp& low, const UOp& high, DType dtype) {
  return make(Op::Machine, u32, {low, high}, Intrinsic{Intrinsic::round_pair, dtype});
}

/// Leaves casts to and from f32 as the only operations on halves that are more than moves.
UOp compute_in_singles(const UOp& node) {
  if (!has_expansion(node) || node.lanes() > 1) return {};
  const DType from = node[0].dtype(), to = node.dtype();
  if (!node.is(Op::Cast)) return is_half(from) ? expand(node) : UOp();
  return (is_half(from) || is_half(to)) && from != f32 && to != f32 ? cast(cast(node[0], f32), to) : UOp();
}

/// An f32 that rounds to the half, if that takes no more work than the half does. Else null.
UOp unrounded(const UOp& half) {
  if (half.is(Op::Cast)) return half[0];
  if (half.is(Op::Const)) {
    const UOp single = make(Op::Cast, f32, {half});
    return half.as<Literal>().bits << 49 == 0 ? single : UOp();  // only zeros, since a NaN would lose its payload
  }
  const UOp then = half.is(Op::Where) && !half[1].is(Op::Where) ? unrounded(half[1]) : UOp();
  const UOp otherwise = then ? unrounded(half[2]) : UOp();
  return otherwise ? where(half[0], then, otherwise) : UOp();
}

/// The half that `join_in_a_word` has made this u32 of, or null.
UOp half_behind(const UOp& bits) {
  const bool extends = bits.is(Op::Cast) && bits.type() == u32 && bits[0].is(Op::Bitcast) && bits[0].dtype() == u16;
  return extends && is_half(bits[0][0].dtype()) ? bits[0][0] : UOp();
}

UOp round_in_pairs(const UOp& node) {
  if (!node.is(Op::Or) || !node[1].is(Op::ShiftLeft) || !equals(node[1][1], 16)) return {};
  const UOp low = half_behind(node[0]), high = half_behind(node[1][0]);
  if (!low || !high || low.dtype() != high.dtype()) return {};
  const UOp first = unrounded(low), second = unrounded(high);
  return first && second ? round_pair(first, second, low.dtype()) : UOp();
}

/// A word with the half in its low bits, and anything above.
UOp word_around(const UOp& half) {
  const bool is_part = half.is(Op::Bitcast) && half[0].is(Op::Cast) && half[0][0].dtype() == u32;
  return is_part ? half[0][0] : cast(bitcast(half, u16), u32);
}

UOp widened(const UOp& half) {
  const UOp word = word_around(half);
  if (half.dtype() == f16) return make(Op::Machine, f32, {word}, Intrinsic{Intrinsic::widen_half, f16});
  if (!word.is(Op::ShiftRight) || !equals(word[1], 16)) return bitcast(word << 16, f32);
  const UOp& whole = word[0];
  const bool alone = whole.is(Op::Machine) && whole == round_pair(constant(f32, 0), whole.sources().back(), bf16);
  return bitcast(alone ? whole : whole & 0xffff0000, f32);
}

/// A bf16 goes in the high half, where the word is its f32 already.
UOp rounded(const UOp& single, DType dtype) {
  const UOp zero = constant(f32, 0);
  return dtype == bf16 ? part_of_a_word(round_pair(zero, single, dtype), 1, dtype)
                       : part_of_a_word(round_pair(single, zero, dtype), 0, dtype);
}

UOp convert_by_instruction(const UOp& node) {
  if (!node.is(Op::Cast) || node.lanes() > 1 || node[0].is(Op::Const)) return {};
  if (is_half(node[0].dtype())) return widened(node[0]);
  return is_half(node.dtype()) ? rounded(node[0], node.dtype()) : UOp();
}

}  // namespace

UOp convert_halves(const UOp& kernel, const Target& target) {
  if (!target.converts_halves) return kernel;
  const auto step = [](const UOp& node) {
    const UOp simpler = compute_in_singles(node);
    return simpler ? simpler : round_in_pairs(node);
  };
  return rewrite(rewrite(kernel, step), convert_by_instruction);
}

}  // namespace mind::codegen
