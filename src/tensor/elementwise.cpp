#include <algorithm>
#include <array>
#include <numbers>

#include "mind/activations.h"
#include "mind/elementwise.h"
#include "tensor/check.h"
#include "tensor/composite.h"
#include "tensor/promotion.h"
#include "tensor/thread_state.h"
#include "uop/build.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

/// Two operands on their way to one type and one shape.
class Pair {
 public:
  Pair(const char* operation, const Operand& a, const Operand& b, const UOp& condition = {})
      : operation_(operation), operands_{&a, &b}, dtype_(result_type(operation, operands_)) {
    if (condition) include(condition);
    for (size_t side = 0; side < 2; ++side) {
      const Operand& operand = *operands_.at(side);
      if (!Access::number(operand) && !Access::extent(operand)) {
        include(values_.at(side) = graph_of(Access::tensor(operand)));
      }
    }
    if (device_ == nullptr) device_ = &current_context().default_device();
  }

  DType dtype() const { return dtype_; }

  /// A scalar stays one, and stands for every element.
  UOp fitted(const UOp& x) const { return x.rank() == 0 ? x : broadcast(x, shape_); }

  UOp side(size_t which, DType dtype) const {
    const Operand& operand = *operands_.at(which);
    if (const auto& scalar = Access::number(operand)) return number(*scalar, dtype, *device_);
    if (const auto& extent = Access::extent(operand)) {
      return extent->is_symbolic() ? cast(Access::extent(*extent), dtype) : number(extent->value(), dtype, *device_);
    }
    return fitted(cast(values_.at(which), dtype));
  }

  /// Small floats compute in f32 and round once, so a number beside them keeps its precision.
  Tensor apply(Op op, DType dtype) const {
    const DType wide = widened(dtype);
    const auto operand = [&](size_t which) {
      return values_.at(which) ? cast(side(which, dtype), wide) : side(which, wide);
    };
    return finish(cast(binary(op, operand(0), operand(1)), dtype));
  }

  /// The operand that is a C++ number or a plain extent and that `dtype` cannot hold, if any.
  std::optional<Scalar> overflowing(DType dtype) const {
    for (const Operand* operand : operands_) {
      const std::optional<Dim>& extent = Access::extent(*operand);
      const auto scalar = extent && !extent->is_symbolic() ? Scalar(extent->value()) : Access::number(*operand);
      if (scalar && !holds(dtype, *scalar)) return scalar;
    }
    return std::nullopt;
  }

  void forbid_overflow(DType dtype) const {
    if (const std::optional<Scalar> scalar = overflowing(dtype)) require_holds(operation_, dtype, *scalar);
  }

  Tensor finish(const UOp& definition) const { return result(operation_, definition, device_); }

 private:
  void include(const UOp& value) {
    shape_ = broadcast_shape(operation_, shape_, value.shape());
    device_ = &device_of(value);
  }

  const char* operation_;
  std::array<const Operand*, 2> operands_;
  DType dtype_;
  std::array<UOp, 2> values_;
  UOps shape_;
  device::Device* device_ = nullptr;
};

/// `on_bools` is what the operation means for bools, if anything.
Tensor arithmetic(const char* operation, Op op, std::optional<Op> on_bools, const Operand& a, const Operand& b) {
  const Pair pair(operation, a, b);
  // Only these give the right low bits from a number that has wrapped.
  if (op != Op::Add && op != Op::Sub && op != Op::Mul) pair.forbid_overflow(pair.dtype());
  if (pair.dtype() != bool_) return pair.apply(op, pair.dtype());
  if (!on_bools) fail<DTypeError>("{}: is not defined for bools; convert with cast()", operation);
  return pair.apply(*on_bools, bool_);
}

Tensor bitwise(const char* operation, Op op, const Operand& a, const Operand& b) {
  const Pair pair(operation, a, b);
  if (is_float(pair.dtype())) fail<DTypeError>("{}: needs integers or bools, not {}", operation, name_of(pair.dtype()));
  return pair.apply(op, pair.dtype());
}

Tensor compare(const char* operation, const Operand& a, const Operand& b, UOp (*test)(const Term&, const Term&)) {
  const Pair pair(operation, a, b);
  const DType dtype = pair.dtype() != u64 && pair.overflowing(pair.dtype()) ? i64 : pair.dtype();
  pair.forbid_overflow(dtype);
  return pair.finish(test(pair.side(0, dtype), pair.side(1, dtype)));
}

/// Integers become f32, and small floats round once at the end.
template <class F>
Tensor real_function(const char* operation, const Tensor& tensor, F function) {
  const UOp x = graph_of(tensor);
  const DType dtype = floating(x.dtype());
  return result(operation, cast(function(cast(x, widened(dtype))), dtype));
}

Tensor real_function(const char* operation, const Tensor& tensor, Op op) {
  return real_function(operation, tensor, [op](const UOp& x) { return unary(op, x); });
}

UOp not_bool(const char* operation, const Tensor& tensor) {
  UOp x = graph_of(tensor);
  if (x.dtype() == bool_) fail<DTypeError>("{}: is not defined for bools; use ~, or convert with cast()", operation);
  return x;
}

UOp logistic(const UOp& x) { return sigmoid_kind(1 / (1 + unary(Op::Exp, -x)), {x}); }

}  // namespace

constexpr CompositeKind detail::relu_kind{"relu",
                                          [](const UOp& y, const UOp& g, size_t) { return where(y <= 0, 0, g); }};
constexpr CompositeKind detail::sigmoid_kind{"sigmoid",
                                             [](const UOp& y, const UOp& g, size_t) { return g * (1 - y) * y; }};

Tensor operator+(const Operand& a, const Operand& b) { return arithmetic("+", Op::Add, Op::Or, a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return arithmetic("-", Op::Sub, {}, a, b); }
Tensor operator*(const Operand& a, const Operand& b) { return arithmetic("*", Op::Mul, Op::And, a, b); }
Tensor operator%(const Operand& a, const Operand& b) { return arithmetic("%", Op::Mod, {}, a, b); }
Tensor floor_div(const Operand& a, const Operand& b) { return arithmetic("floor_div", Op::FloorDiv, {}, a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return arithmetic("maximum", Op::Max, Op::Or, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return arithmetic("minimum", Op::Min, Op::And, a, b); }
Tensor operator&(const Operand& a, const Operand& b) { return bitwise("&", Op::And, a, b); }
Tensor operator|(const Operand& a, const Operand& b) { return bitwise("|", Op::Or, a, b); }
Tensor operator^(const Operand& a, const Operand& b) { return bitwise("^", Op::Xor, a, b); }
Tensor operator<(const Operand& a, const Operand& b) { return compare("<", a, b, uop::operator<); }
Tensor operator<=(const Operand& a, const Operand& b) { return compare("<=", a, b, uop::operator<=); }
Tensor operator>(const Operand& a, const Operand& b) { return compare(">", a, b, uop::operator>); }
Tensor operator>=(const Operand& a, const Operand& b) { return compare(">=", a, b, uop::operator>=); }
Tensor operator==(const Operand& a, const Operand& b) { return compare("==", a, b, uop::equal); }
Tensor operator!=(const Operand& a, const Operand& b) {
  return compare("!=", a, b, [](const Term& x, const Term& y) { return ~equal(x, y); });
}

Tensor operator/(const Operand& a, const Operand& b) {
  const Pair pair("/", a, b);
  return pair.apply(Op::Div, floating(pair.dtype()));
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  const UOp test = graph_of(condition);
  if (test.dtype() != bool_) {
    fail<DTypeError>("where: the condition must be bool, not {}; compare it with 0", name_of(test.dtype()));
  }
  const Pair pair("where", a, b, test);
  pair.forbid_overflow(pair.dtype());
  return pair.finish(uop::where(pair.fitted(test), pair.side(0, pair.dtype()), pair.side(1, pair.dtype())));
}

Tensor pow(const Tensor& base, const Tensor& exponent) { return arithmetic("pow", Op::Pow, {}, base, exponent); }
Tensor pow(Scalar base, const Tensor& exponent) { return arithmetic("pow", Op::Pow, {}, base, exponent); }

Tensor pow(const Tensor& base, Scalar exponent) {
  const auto power = exponent.as<double>();
  if (!is_float(base.dtype())) {
    if (power < 0 && exponent.dtype() != f64) {
      throw DTypeError("pow: integers have no negative powers; cast to a float");
    }
  } else if (power == 2 || power == 3) {  // PyTorch's special cases
    return real_function("pow", base, [&](const UOp& x) { return power == 2 ? x * x : x * x * x; });
  } else if (power == -1 || power == -2) {
    return real_function("pow", base, [&](const UOp& x) { return 1 / (power == -1 ? x : x * x); });
  } else if (power == 0.5 || power == -0.5) {
    return power > 0 ? sqrt(base) : rsqrt(base);
  }
  return arithmetic("pow", Op::Pow, {}, base, exponent);
}

Tensor operator-(const Tensor& x) { return result("-", -not_bool("-", x)); }
Tensor abs(const Tensor& x) { return result("abs", unary(Op::Abs, not_bool("abs", x))); }
Tensor floor(const Tensor& x) { return result("floor", unary(Op::Floor, not_bool("floor", x))); }
Tensor ceil(const Tensor& x) { return result("ceil", unary(Op::Ceil, not_bool("ceil", x))); }
Tensor round(const Tensor& x) { return result("round", unary(Op::Round, not_bool("round", x))); }

Tensor operator~(const Tensor& x) {
  if (is_float(x.dtype())) fail<DTypeError>("~: needs integers or bools, not {}", name_of(x.dtype()));
  return result("~", ~graph_of(x));
}

Tensor exp(const Tensor& x) { return real_function("exp", x, Op::Exp); }
Tensor log(const Tensor& x) { return real_function("log", x, Op::Log); }
Tensor sqrt(const Tensor& x) { return real_function("sqrt", x, Op::Sqrt); }
Tensor sin(const Tensor& x) { return real_function("sin", x, Op::Sin); }
Tensor cos(const Tensor& x) { return real_function("cos", x, Op::Cos); }
Tensor tanh(const Tensor& x) { return real_function("tanh", x, Op::Tanh); }
Tensor erf(const Tensor& x) { return real_function("erf", x, Op::Erf); }
Tensor sigmoid(const Tensor& x) { return real_function("sigmoid", x, logistic); }

Tensor rsqrt(const Tensor& x) {
  return real_function("rsqrt", x, [](const UOp& v) { return 1 / unary(Op::Sqrt, v); });
}

Tensor relu(const Tensor& x) {
  const UOp v = not_bool("relu", x);
  return result("relu", relu_kind(uop::where(v < 0, 0, v), {v}));
}

Tensor silu(const Tensor& x) {
  return real_function("silu", x, [](const UOp& v) { return v * logistic(v); });
}

Tensor elu(const Tensor& x) {
  // The inner choice keeps an overflow on the side that isn't taken out of the gradient.
  return real_function("elu", x,
                       [](const UOp& v) { return uop::where(v > 0, v, unary(Op::Expm1, uop::where(v > 0, 0, v))); });
}

Tensor gelu(const Tensor& x) {
  return real_function("gelu", x,
                       [](const UOp& v) { return v * 0.5 * (1 + unary(Op::Erf, v * (1 / std::numbers::sqrt2))); });
}

Tensor gelu_tanh(const Tensor& x) {
  constexpr double scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return real_function("gelu_tanh", x, [](const UOp& v) {
    return v * 0.5 * (1 + unary(Op::Tanh, scale * (v + 0.044715 * (v * v * v))));
  });
}

}  // namespace mind
