#include "uop/math/expand.h"

#include "mind/error.h"
#include "support/format.h"
#include "uop/math/functions.h"
#include "uop/rewrite.h"

namespace mind::uop {
namespace {

[[noreturn]] void undefined(const UOp& node) {
  support::fail<Error>("internal error: {} has no expansion for {}", name_of(node.op()), name_of(node[0].dtype()));
}

/// The same operation, computed in `dtype` and converted back.
UOp computed_in(DType dtype, const UOp& node) {
  UOps sources = node.sources();
  for (UOp& source : sources) source = cast(source, dtype);
  return cast(node.with(std::move(sources)), node.dtype());
}

UOp expand_cast(const UOp& x, DType dtype) {
  if (is_small_float(x.dtype())) return cast(math::widen(x), dtype);
  return is_small_float(dtype) ? math::narrow(cast(x, f32), dtype) : math::saturate(x, dtype);
}

UOp expand_float(const UOp& node) {
  const UOp &x = node[0], &y = node.sources().back();
  switch (node.op()) {
    case Op::Max: return where((x > y) | is_nan(x), x, y);
    case Op::Min: return where((x < y) | is_nan(x), x, y);
    case Op::Abs: return math::magnitude(x);
    case Op::Floor: return math::floor(x);
    case Op::Ceil: return math::ceil(x);
    case Op::Round: return math::round(x);
    case Op::Exp: return math::exp(x);
    case Op::Exp2: return math::exp2(x);
    case Op::Expm1: return math::expm1(x);
    case Op::Log: return math::log(x);
    case Op::Log2: return math::log2(x);
    case Op::Log10: return math::log10(x);
    case Op::Log1p: return math::log1p(x);
    case Op::Sin: return math::sin(x);
    case Op::Cos: return math::cos(x);
    case Op::Tan: return math::tan(x);
    case Op::Asin: return math::asin(x);
    case Op::Acos: return math::acos(x);
    case Op::Sinh: return math::sinh(x);
    case Op::Cosh: return math::cosh(x);
    case Op::Tanh: return math::tanh(x);
    case Op::Asinh: return math::asinh(x);
    case Op::Acosh: return math::acosh(x);
    case Op::Atanh: return math::atanh(x);
    case Op::Erfc: return math::erfc(x);
    case Op::Erf: return math::erf(x);
    case Op::Atan2: return math::atan2(x, y);
    case Op::Hypot: return math::hypot(x, y);
    case Op::FloorDiv: return math::divide_floats(x, y).quotient;
    case Op::Mod: return math::divide_floats(x, y).remainder;
    case Op::Fmod: return math::truncated_remainder(x, y);
    case Op::Pow: return math::float_pow(x, y);
    default: undefined(node);
  }
}

UOp expand_integer(const UOp& node) {
  const UOp &x = node[0], &y = node.sources().back();
  switch (node.op()) {
    case Op::Abs: return is_signed(x.dtype()) ? maximum(x, -x) : x;
    case Op::Floor:
    case Op::Ceil:
    case Op::Round: return x;
    case Op::FloorDiv: return math::divide_integers(x, y).quotient;
    case Op::Mod: return math::divide_integers(x, y).remainder;
    case Op::Fmod: return math::truncated_remainder(x, y);
    // Squares that go unused may overflow, which an index must not.
    case Op::Pow: return x.dtype() == index_type ? computed_in(i64, node) : math::integer_pow(x, y);
    case Op::Threefry: return math::threefry(x, y);
    default: undefined(node);
  }
}

}  // namespace

UOp expand(const UOp& node) {
  const DType source = node[0].dtype();
  if (node.is(Op::Cast)) return expand_cast(node[0], node.dtype());
  if (is_small_float(source)) return computed_in(f32, node);
  if (source == bool_) return computed_in(u8, node);
  return is_float(source) ? expand_float(node) : expand_integer(node);
}

UOp expand_all(const UOp& root) {
  return rewrite(root, [](const UOp& node) { return has_expansion(node) ? expand(node) : UOp(); });
}

}  // namespace mind::uop
