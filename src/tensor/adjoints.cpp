#include "tensor/adjoints.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "mind/error.h"
#include "tensor/composite.h"
#include "tensor/layers/windows.h"
#include "tensor/operations/formulas.h"
#include "tensor/operations/reduction.h"
#include "tensor/promotion.h"
#include "uop/build.h"
#include "uop/tensors.h"

namespace mind::detail {
namespace {

using namespace uop;

/// Null for one that is only `named`.
const CompositeKind* kind_of(const UOp& composite) {
  const std::array kinds{&gate_kind,        &relu_kind,
                         &logit_kind,       &recurrence_kind,
                         &cumprod_kind,     &logcumsumexp_kind,
                         &sigmoid_kind,     &softmax_kind,
                         &log_softmax_kind, &label_loss_kind,
                         &convolution_kind, &transposed_convolution_kind,
                         &standardize_kind, &binary_cross_entropy_kind,
                         &attention_kind};
  const auto* const found = std::ranges::find(kinds, composite.as<Named>().name, &CompositeKind::name);
  return found != kinds.end() ? *found : nullptr;
}

UOp unary_adjoint(const UOp& y, const UOp& g) {
  const UOp& x = y[0];
  switch (y.op()) {
    case Op::Neg: return -g;
    case Op::Sqrt: return g / (2 * y);
    case Op::Cast: return cast(g, x.dtype());
    case Op::Abs: return g * sign_of(x);
    case Op::Exp: return g * y;
    case Op::Exp2: return g * y * std::numbers::ln2;
    case Op::Expm1: return g * (y + 1);
    case Op::Log: return g / x;
    case Op::Log2: return g / (x * std::numbers::ln2);
    case Op::Log10: return g / (x * std::numbers::ln10);
    case Op::Log1p: return g / (x + 1);
    case Op::Sin: return g * unary(Op::Cos, x);
    case Op::Cos: return g * -unary(Op::Sin, x);
    case Op::Tan: return g * (1 + y * y);
    case Op::Asin: return g / unary(Op::Sqrt, (1 - x) * (1 + x));
    case Op::Acos: return -g / unary(Op::Sqrt, (1 - x) * (1 + x));
    case Op::Sinh: return g * unary(Op::Cosh, x);
    case Op::Cosh: return g * unary(Op::Sinh, x);
    case Op::Tanh: return g * (1 - y * y);
    case Op::Asinh: return g / unary(Op::Sqrt, x * x + 1);
    case Op::Acosh: return g / unary(Op::Sqrt, x * x - 1);
    case Op::Atanh: return g / ((1 - x) * (1 + x));
    case Op::Erfc: return -2 * std::numbers::inv_sqrtpi * unary(Op::Exp, -(x * x)) * g;
    case Op::Erf: return 2 * std::numbers::inv_sqrtpi * unary(Op::Exp, -(x * x)) * g;
    default: return filled(x.shape(), x.dtype(), 0);  // steps
  }
}

/// For a dividend that vanishes with the divisor, where the slope is taken to be 0.
UOp over_nonzero(const UOp& dividend, const UOp& divisor) { return dividend / where(equal(divisor, 0), 1, divisor); }

UOp binary_adjoint(const UOp& y, const UOp& g, bool first) {
  const UOp &a = y[0], &b = y[1], &own = first ? a : b, &other = first ? b : a;
  switch (y.op()) {
    case Op::Add: return g;
    case Op::Sub: return first ? g : -g;
    case Op::Mul: return g * other;
    case Op::Div: return first ? g / b : -g * (y / b);
    case Op::Mod: return first ? g : -g * floor_div(a, b);
    case Op::Fmod: return first ? g : -g * truncated(a / b);
    case Op::Atan2: return g * over_nonzero(first ? b : -a, a * a + b * b);
    case Op::Hypot: return g * over_nonzero(own, y);
    case Op::Max:
    case Op::Min: return where(y.is(Op::Max) ? own < other : own > other, 0, where(equal(a, b), g / 2, g));
    case Op::Pow:
      return first ? where(equal(b, 0), 0, g * (b * binary(Op::Pow, a, b - 1)))
                   : g * where(equal(a, 0) & (b >= 0), 0, y * unary(Op::Log, a));
    default: return filled(y.shape(), y.dtype(), 0);
  }
}

UOp elementwise_adjoint(const UOp& y, const UOp& g, size_t source) {
  const UOp full = y.is(Op::Where)           ? (source == 1 ? where(y[0], g, 0) : where(y[0], 0, g))
                   : y.sources().size() == 1 ? unary_adjoint(y, g)
                                             : binary_adjoint(y, g, source == 0);
  return y[source].rank() < y.rank() ? reduce_all(Op::Add, full) : full;
}

/// Puts `g` where the elements from `start` on, `step` apart, were taken from.
UOp unslice(UOp g, const UOp& like, int axis, UOp start, int64_t step) {
  if (step < 0) {
    start = start + (g.shape()[axis] - 1) * step;
    g = flip(g, axis);
  }
  g = dilate(g, axis, std::abs(step));
  return pad(g, axis, start, like.shape()[axis] - start - g.shape()[axis], constant(g.dtype(), 0));
}

UOp window_adjoint(const UOp& y, const UOp& g) {
  const auto [axis, size, stride, dilation] = y.as<Sliding>();
  const UOp& x = y[0];
  const int last = x.rank();
  if (dilation == 1 && stride >= size) {  // the windows tile the axis, so each element has one gradient at most
    UOps shape = x.shape();
    shape[axis] = y.shape()[axis] * stride;
    const UOp tiles =
        pad(move_axis(g, last, axis + 1), axis + 1, index(0), index(stride - size), constant(g.dtype(), 0));
    return unslice(reshape(tiles, shape), x, axis, index(0), 1);
  }
  UOp total;
  for (int64_t offset = 0; offset < size; ++offset) {
    const UOp part = reshape_axis(slice(g, last, index(offset), index(1)), last, {});
    const UOp spread = unslice(part, x, axis, index(offset * dilation), stride);
    total = total ? total + spread : spread;
  }
  return total;
}

UOp view_adjoint(const UOp& y, const UOp& g) {
  const UOp& x = y[0];
  std::vector<int> axes;
  switch (y.op()) {
    case Op::Reshape: return reshape(g, x.shape());
    case Op::Expand:
      for (int axis = 0; axis < x.rank(); ++axis) {
        if (x.shape()[axis] != y.shape()[axis]) axes.push_back(axis);
      }
      return reduce_over(Op::Add, g, axes);
    case Op::Permute:
      axes.resize(x.rank());
      for (int axis = 0; axis < x.rank(); ++axis) axes[y.as<Permutation>().axes[axis]] = axis;
      return permute(g, axes);
    case Op::Slice: return unslice(g, x, y.as<Stride>().axis, y[1], y.as<Stride>().step);
    case Op::Window: return window_adjoint(y, g);
    default: {
      const int axis = y.as<Along>().axis;
      const bool crops = y[2].bounds().min < 0 || y[3].bounds().min < 0;
      return crops ? pad(g, axis, -y[2], -y[3], constant(g.dtype(), 0)) : slice(g, axis, y[2], x.shape()[axis]);
    }
  }
}

/// The product of the others, without dividing by a zero.
UOp product_adjoint(const UOp& x, const UOp& g) {
  const UOp is_zero = equal(x, 0), nonzero = where(is_zero, 1, x);
  const auto of_others = [](const UOp& terms) { return reduce_rows(Op::Add, terms) - terms; };
  const UOp other_zeros = of_others(cast(is_zero, i64));
  // A single other zero stays in as a factor, so that the second derivative sees it.
  const UOp zero_factor = where(equal(other_zeros, 1), of_others(where(is_zero, x, 0)), 0);
  return g * (reduce_rows(Op::Mul, nonzero) / nonzero) * where(equal(other_zeros, 0), 1, zero_factor);
}

/// `y` is a result of a Reduce.
UOp reduce_adjoint(const UOp& y, const UOp& gradient) {
  const UOp &reduction = y[0], &x = reduction[1];
  const auto spread = [&](const UOp& value) {
    UOps shape = value.shape();
    shape.push_back(index(1));
    return broadcast(reshape(value, shape), x.shape());
  };
  UOp g = spread(gradient);
  switch (reduction[0][1][0].op()) {
    case Op::Add: return g;
    case Op::Mul: return product_adjoint(x, g);
    case Op::Where: return where(equal(reduction[2], spread(get(reduction, 1))), g, 0);  // select_extreme
    default: {                                                                           // ties share it
      const UOp wins = cast(equal(x, spread(y)) | is_nan(x), x.dtype());
      return g / reduce_rows(Op::Add, wins) * wins;
    }
  }
}

UOp scatter_adjoint(const UOp& y, const UOp& g, size_t source) {
  const Update update = y.as<Update>();
  if (source > 0) return make(Op::Gather, {g, y[1]}, Along{update.axis});
  return update.kind == Update::add ? g : scatter(g, y[1], filled(y[1].shape(), g.dtype(), 0), update);
}

UOp concat_adjoint(const UOp& y, const UOp& g, size_t source) {
  const int axis = y.as<Along>().axis;
  UOp start = index(0);
  for (size_t i = 0; i < source; ++i) start = start + y[i].shape()[axis];
  return slice(g, axis, start, y[source].shape()[axis]);
}

}  // namespace

std::span<const UOp> differentiable_sources(const UOp& node) {
  if (!is_float(node.dtype()) || node.is(Op::Detach)) return {};
  if (node.is(Op::Composite) ? kind_of(node) != nullptr : node.is(Op::Cond))
    return std::span(node.sources()).subspan(1);
  if (node.is(Op::Derivative)) return node[1].sources();
  if (node.is(Op::Get) && node[0].is(Op::Foreign)) return data_sources(node[0]);
  if (node.is(Op::Get)) return data_sources(node[0]).first(1);
  return node.is(Op::Pad) || node.is(Op::Await) ? data_sources(node).first(1) : data_sources(node);
}

UOp adjoint(const UOp& node, const UOp& gradient, size_t source) {
  if (is_elementwise(node.op())) return elementwise_adjoint(node, gradient, source);
  if (is_view(node.op())) return view_adjoint(node, gradient);
  const int last = node.rank() - 1;
  switch (node.op()) {
    case Op::Composite: return kind_of(node) != nullptr ? kind_of(node)->adjoint(node, gradient, source) : gradient;
    case Op::Cond: return gate_kind(gradient, {gradient, node[0]}, {source == 0});
    case Op::Concat: return concat_adjoint(node, gradient, source);
    case Op::Contract: {
      const DType factors = gradient_factors(node.as<Precision>().factors);
      return source == 0 ? contract(gradient, transpose(node[1]), factors)
                         : contract(transpose(node[0]), gradient, factors);
    }
    case Op::Gather:
      return scatter(filled(node[0].shape(), node.dtype(), 0), node[1], gradient, {node.as<Along>().axis, Update::add});
    case Op::Scatter: return scatter_adjoint(node, gradient, source);
    case Op::Get:
      if (node[0].is(Op::Foreign))
        throw Error("grad: a Kernel has no gradient; give its result one with custom_grad()");
      return node[0].is(Op::Scan) ? flip(scan(node[0][0], {flip(gradient, last)})[0], last)
                                  : reduce_adjoint(node, gradient);
    default: return gradient;  // Mark, Await, Either
  }
}

}  // namespace mind::detail
