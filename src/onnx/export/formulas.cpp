// The elementwise operations that ONNX lacks, or defines otherwise. Those with no short formula here take the
// expansion that kernels have.
#include <numbers>

#include "onnx/export/translator.h"
#include "uop/math/expand.h"
#include "uop/math/floating.h"

namespace mind::onnx::exporting {
namespace {

using namespace uop;
using math::infinity;

UOp size_of_float(const UOp& x) { return unary(Op::Abs, x); }
UOp two_to_the(const UOp& exponent) { return binary(Op::Pow, 2, exponent); }
/// True of -0 too.
UOp is_below_plus_zero(const UOp& x) { return (x < 0) | (1 / x < 0); }

/// Arithmetic can't tell one NaN from another, so all have the bits of the usual one.
UOp bits_of_float(const UOp& x) {
  const math::Format format = math::format_of(x.dtype());
  const int least = 1 - format.bias();
  const UOp wide = cast(x, f64), finite = size_of_float(wide) < infinity, size = where(finite, size_of_float(wide), 0);
  const UOp guess = maximum(minimum(unary(Op::Floor, unary(Op::Log2, size)), 1023), least);
  const UOp ratio = size / two_to_the(guess);
  const UOp exponent = guess + cast(ratio >= 2, f64) - cast((ratio < 1) & (guess > least), f64);
  // The leading bit of a normal number carries into the exponent's field.
  const UOp mantissa = size / two_to_the(exponent) * math::power_of_two(format.mantissa_bits);
  const UOp bits =
      make(Op::Truncate, i64, {exponent - least}) * (format.mantissa_mask() + 1) + make(Op::Truncate, i64, {mantissa});
  const UOp nan = constant(i64, constant(x.dtype(), math::not_a_number).as<Literal>().bits);
  return where(finite, bits, where(is_nan(wide), nan, format.exponent_mask())) +
         cast(is_below_plus_zero(wide), i64) * format.sign_mask();
}

UOp float_of_bits(const UOp& bits, DType dtype) {
  const math::Format format = math::format_of(dtype);
  const Bits leading = format.mantissa_mask() + 1;
  const Bits first_special = dtype == f8e4m3 ? format.sign_mask() - 1 : format.exponent_mask();
  const UOp rest = bits & (format.sign_mask() - 1), field = rest / leading;
  const UOp mantissa = cast((rest & format.mantissa_mask()) + minimum(field, 1) * leading, f64) / leading;
  const UOp size = mantissa * two_to_the(cast(maximum(field, 1) - format.bias(), f64));
  const UOp special = where(equal(rest, format.exponent_mask()), constant(f64, infinity), math::not_a_number);
  const UOp sign = where(equal(bits & format.sign_mask(), 0), constant(f64, 1), -1);
  return cast(where(rest < first_special, size, special) * sign, dtype);
}

UOp conversion_formula(const UOp& node) {
  const UOp& x = node[0];
  const DType from = x.dtype(), to = node.dtype();
  if (node.is(Op::Bitcast)) {
    const UOp bits = is_float(from) ? bits_of_float(x) : cast(x, i64);
    return is_float(to) ? float_of_bits(bits, to) : cast(is_float(from) ? bits : x, to);
  }
  if ((is_small_float(from) || is_small_float(to)) && from != f32 && to != f32) return cast(cast(x, f32), to);
  return node.is(Op::Cast) && is_float(from) && is_integer(to) ? expand(node) : UOp();
}

/// BitShift takes only unsigned integers.
UOp shift_formula(const UOp& node) {
  if (has_kernel("BitShift", onnx_type(node.dtype()))) return {};
  const DType word = size_of(node.dtype()) == 8 ? u64 : u32;
  const auto shifted = [&](const UOp& x) {
    return cast(binary(node.op(), cast(x, word), cast(node[1], word)), x.dtype());
  };
  if (node.is(Op::ShiftLeft) || node[0].bounds().min >= 0) return shifted(node[0]);
  const UOp signs = -cast(node[0] < 0, node.dtype());
  return shifted(node[0] ^ signs) ^ signs;
}

UOp integer_formula(const UOp& node) {
  const UOp &x = node[0], &y = node.sources().back();
  switch (node.op()) {
    case Op::ShiftLeft:
    case Op::ShiftRight: return shift_formula(node);
    case Op::Fma: return x * node[1] + y;
    case Op::Rem: return x - x / y * y;  // with fmod, ONNX Runtime goes through doubles
    case Op::Mod: return y.bounds().min > 0 ? UOp() : expand(node);
    default: return node.op() > Op::Abs ? expand(node) : UOp();
  }
}

UOp angle_formula(const UOp& y, const UOp& x) {
  const UOp rise = size_of_float(y), run = size_of_float(x);
  const UOp slope = where(equal(rise, run), cast(rise > 0, x.dtype()), rise / run);
  const UOp acute = binary(Op::Atan2, slope, 1);
  return where(is_below_plus_zero(x), std::numbers::pi - acute, acute) *
         where(is_below_plus_zero(y), constant(x.dtype(), -1), 1);
}

UOp division_formula(Op op, const UOp& x, const UOp& y) {
  const UOp rest = binary(Op::Fmod, x, y), rounded_up = ((y < 0) & (rest > 0)) | ((y > 0) & (rest < 0));
  if (op == Op::Mod) return where(rounded_up, rest + y, rest);
  const UOp nearly = (x - rest) / y - cast(rounded_up, x.dtype()), below = unary(Op::Floor, nearly);
  return where(equal(y, 0), x / y, below + cast(nearly - below > 0.5, x.dtype()));
}

UOp float_formula(const UOp& node) {
  const UOp &x = node[0], &y = node.sources().back();
  const DType dtype = x.dtype();
  switch (node.op()) {
    case Op::Fma: return cast(cast(x, f64) * cast(node[1], f64) + cast(y, f64), dtype);
    case Op::Exp2: return two_to_the(x);
    // In f64, so that the powers of the base come out whole.
    case Op::Log2: return cast(unary(Op::Log, cast(x, f64)) / std::numbers::ln2, dtype);
    case Op::Log10: return cast(unary(Op::Log, cast(x, f64)) / std::numbers::ln10, dtype);
    // These two divide out the error of rounding a number near 1, as Kahan does.
    case Op::Log1p: {
      const UOp sum = x + 1;
      return where(equal(sum, 1) | equal(sum, infinity), x, unary(Op::Log, sum) * (x / (sum - 1)));
    }
    case Op::Expm1: {
      const UOp power = unary(Op::Exp, x), less = power - 1;
      return where(equal(power, 1), x, where(size_of_float(x) < 1, less * (x / unary(Op::Log, power)), less));
    }
    case Op::Cos: {
      const UOp sine = unary(Op::Sin, x);
      return dtype == f32 ? UOp() : where(equal(x, 0), 1, unary(Op::Sin, x * 2) / (sine * 2));
    }
    case Op::Tan: return dtype == f32 ? UOp() : unary(Op::Sin, x) / unary(Op::Cos, x);
    case Op::Atan2: return dtype != f32 ? expand(node) : y == constant(f32, 1) ? UOp() : angle_formula(x, y);
    case Op::Hypot: {
      const UOp a = size_of_float(x), b = size_of_float(y), longer = maximum(a, b), ratio = minimum(a, b) / longer;
      const UOp length = where(equal(longer, 0), 0, longer * unary(Op::Sqrt, 1 + ratio * ratio));
      return where(equal(a, infinity) | equal(b, infinity), infinity, length);
    }
    case Op::FloorDiv:
    case Op::Mod: return division_formula(node.op(), x, y);
    case Op::Erfc: return expand(node);
    case Op::Fmod: return {};
    default: return node.op() < Op::Abs || has_kernel(name_of(node.op()), dtype) ? UOp() : expand(node);
  }
}

}  // namespace

UOp formula_for(const UOp& node) {
  if (is_conversion(node.op())) return conversion_formula(node);
  const DType dtype = node.sources().back().dtype();
  if (is_small_float(dtype)) return node.op() >= Op::Fma ? expand(node) : UOp();
  return is_float(dtype) ? float_formula(node) : integer_formula(node);
}

}  // namespace mind::onnx::exporting
