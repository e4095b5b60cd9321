// Tensors whose element type and shape are part of their C++ type. docs/api/shaped.md lists the typed operations; any
// other takes a Shaped as the Tensor that it is.
#pragma once

#include <concepts>
#include <utility>

#include "mind/activations.h"
#include "mind/elementwise.h"
#include "mind/grad.h"
#include "mind/jit.h"
#include "mind/layers.h"
#include "mind/movement.h"
#include "mind/products.h"
#include "mind/reductions.h"
#include "mind/shaped_rules.h"

namespace mind {

template <class T, int64_t... extents>
class Shaped;

/// Keeps the reduced axes, with an extent of 1: `sum<1>(x, keepdim)`.
inline constexpr struct KeepDim {
} keepdim;

namespace detail::shaped {

/// Returns the tensor, or throws DTypeError or ShapeError.
Tensor checked(const Tensor& tensor, DType dtype, std::initializer_list<int64_t> extents);
/// `extents`, with each `dyn` replaced by the next of `given` while those last.
Shape filled_in(std::initializer_list<int64_t> extents, const Shape& given);

template <class A>
inline constexpr bool is_shaped = false;
template <class T, int64_t... extents>
inline constexpr bool is_shaped<Shaped<T, extents...>> = true;

template <class A>
concept Typed = is_shaped<A>;
/// A Shaped among Shapeds, numbers and extents.
template <class... A>
concept Operands = (is_shaped<A> || ...) && ((is_shaped<A> || Number<A> || std::same_as<A, Dim>) && ...);

template <class A>
inline constexpr Form form_of{.dtype = std::floating_point<A>  ? f32
                                       : std::same_as<A, bool> ? bool_
                                                               : i64,
                              .is_number = true};
template <class T, int64_t... extents>
inline constexpr Form form_of<Shaped<T, extents...>> = form(dtype_in<T>, {extents...});

template <class A>
const std::conditional_t<is_shaped<A>, Tensor, A>& plain(const A& operand) {
  return operand;  // NOLINT(bugprone-return-const-ref-from-parameter): used within the caller's expression
}

/// After a mistake every extent is `dyn`, which fits whatever follows.
template <Form x, int... axes>
Shaped<TypeOf<x.dtype>, (x.cause == no_mistake ? x[axes] : dyn)...> type_of(std::integer_sequence<int, axes...>);

/// Under Autocast, a product comes in a narrower type than its operands', and is widened again here.
template <Form x>
auto typed(const Tensor& result) {
  mistake<x.cause, x.first, x.second>();
  using Result = decltype(type_of<x>(std::make_integer_sequence<int, x.rank>()));
  return Result(result.dtype() == x.dtype ? result : result.cast(x.dtype));
}

template <class... A>
constexpr Form elementwise(Typing typing) {
  return broadcast({form_of<A>...}, typing(common_dtype({form_of<A>...})));
}

}  // namespace detail::shaped

/// A Tensor of elements `T`, such as `float` or `TypeOf<bf16>`, with these extents. A mismatch between known extents
/// fails to compile, and one that involves `dyn` throws. Don't rebind one through a `Tensor&`.
template <class T, int64_t... extents>
class Shaped : public Tensor {
  static_assert(((extents >= 0 || extents == dyn) && ...), "an extent is dyn, or not negative");
  static constexpr detail::shaped::Form form = detail::shaped::form(detail::shaped::dtype_in<T>, {extents...});

 public:
  /// Names no tensor until it is rebound.
  Shaped() = default;
  /// Names the same tensor. Throws DTypeError or ShapeError unless it fits.
  explicit Shaped(const Tensor& tensor) : Tensor(detail::shaped::checked(tensor, form.dtype, {extents...})) {}
  /// To and from `dyn`.
  template <class U, int64_t... others>
  Shaped(const Shaped<U, others...>& other) : Shaped(accepted(other)) {}
  Shaped(const Shaped&) = default;
  Shaped(Shaped&&) noexcept = default;
  Shaped& operator=(const Shaped&) & = default;
  Shaped& operator=(Shaped&&) & noexcept = default;
  ~Shaped() = default;

  // With axes and shapes as ordinary arguments, these give a Tensor.
  using Tensor::cast, Tensor::permute, Tensor::reshape, Tensor::squeeze, Tensor::transpose, Tensor::unsqueeze;
  [[nodiscard]] Tensor flatten(int first, int last = -1) const { return Tensor::flatten(first, last); }

  /// Takes the value of each `dyn` in turn. The last may be left out.
  template <int64_t... to, std::convertible_to<Dim>... Given>
  [[nodiscard]] auto reshape(const Given&... given) const {
    constexpr size_t open = (0 + ... + (to == dyn ? 1 : 0));
    static_assert(sizeof...(Given) == open || sizeof...(Given) + 1 == open,
                  "reshape: pass the value of each dyn; only the last may be left out");
    using namespace detail::shaped;
    return typed<reshaped(form, form_of<Shaped<T, to...>>)>(Tensor::reshape(filled_in({to...}, {Dim(given)...})));
  }
  template <int first, int second>
  [[nodiscard]] auto transpose() const {
    return detail::shaped::typed<detail::shaped::transposed(form, first, second)>(Tensor::transpose(first, second));
  }
  template <int... axes>
  [[nodiscard]] auto permute() const {
    return detail::shaped::typed<detail::shaped::permuted(form, {axes...})>(Tensor::permute({axes...}));
  }
  /// An axis that is `dyn` must turn out to be 1.
  template <int axis, int... others>
  [[nodiscard]] auto squeeze() const {
    return detail::shaped::typed<detail::shaped::squeezed(form, {axis, others...})>(Tensor::squeeze({axis, others...}));
  }
  template <int axis>
  [[nodiscard]] auto unsqueeze() const {
    return detail::shaped::typed<detail::shaped::unsqueezed(form, axis)>(Tensor::unsqueeze(axis));
  }
  template <int first = 0, int last = -1>
  [[nodiscard]] auto flatten() const {
    return detail::shaped::typed<detail::shaped::flattened(form, first, last)>(Tensor::flatten(first, last));
  }
  [[nodiscard]] auto operator[](int64_t position) const {
    return detail::shaped::typed<detail::shaped::indexed(form)>(Tensor::operator[](position));
  }
  template <class U>
  [[nodiscard]] Shaped<U, extents...> cast() const {
    return Shaped<U, extents...>(Tensor::cast(detail::shaped::dtype_in<U>));
  }

  [[nodiscard]] Shaped flip(const Axes& axes) const { return Shaped(Tensor::flip(axes)); }
  [[nodiscard]] Shaped to(Device device) const { return Shaped(Tensor::to(device)); }
  [[nodiscard]] Shaped detach() const { return Shaped(Tensor::detach()); }
  [[nodiscard]] Shaped clone() const { return Shaped(Tensor::clone()); }
  Shaped realize() const { return Shaped(Tensor::realize()); }

  using Tensor::assign;
  template <detail::shaped::Typed Value>
  void assign(const Value& value) const& {
    Tensor::assign(accepted(value));
  }
  template <detail::shaped::Typed Value>
  void assign(const Value& value) const&& {
    std::move(*this).Tensor::assign(accepted(value));
  }

 private:
  template <class Other>
  static constexpr const Tensor& accepted(const Other& other) {
    constexpr detail::shaped::Form x = detail::shaped::converted(detail::shaped::form_of<Other>, form);
    detail::shaped::mistake<x.cause, x.first, x.second>();
    return other;
  }
};

/// A generic function may treat two types differently, so the type is part of the signature.
template <class T, int64_t... extents>
struct detail::Codec<Shaped<T, extents...>> {
  static void write(const Tensor& value, Flat& flat) {
    flat.words.insert(flat.words.end(), {~uint64_t{sizeof...(extents)}, static_cast<uint64_t>(extents)...});
    Codec<Tensor>::write(value, flat);
  }
  static Shaped<T, extents...> read(Flat& flat) {
    flat.next_word += 1 + sizeof...(extents);
    return Shaped<T, extents...>(Codec<Tensor>::read(flat));
  }
};

// Each of the following calls its namesake for Tensors. `typing` is how the result's dtype follows from the operands'.

#define MIND_UNARY(name, typing)                                                        \
  template <class T, int64_t... extents, detail::Number... Options>                     \
  [[nodiscard]] auto name(const Shaped<T, extents...>& x, Options... options) {         \
    using namespace detail::shaped;                                                     \
    return Shaped<TypeOf<typing(dtype_in<T>)>, extents...>(name(plain(x), options...)); \
  }
#define MIND_PREFIX(symbol)                                                             \
  template <class T, int64_t... extents>                                                \
  [[nodiscard]] Shaped<T, extents...> operator symbol(const Shaped<T, extents...>& x) { \
    return Shaped<T, extents...>(symbol detail::shaped::plain(x));                      \
  }
#define MIND_BINARY(name, typing)                                      \
  template <class A, class B>                                          \
    requires detail::shaped::Operands<A, B>                            \
  [[nodiscard]] auto name(const A& a, const B& b) {                    \
    using namespace detail::shaped;                                    \
    return typed<elementwise<A, B>(typing)>(name(plain(a), plain(b))); \
  }
// NOLINTBEGIN(bugprone-macro-parentheses): an operator's symbol takes none
#define MIND_ARITHMETIC(symbol, typing)                                              \
  MIND_BINARY(operator symbol, typing)                                               \
  template <class T, int64_t... extents, std::convertible_to<Operand> B>             \
  Shaped<T, extents...>& operator symbol##=(Shaped<T, extents...>& a, const B & b) { \
    return a = Shaped<T, extents...>(a symbol b);                                    \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define MIND_ALONG(name, typing)                                             \
  MIND_UNARY(name, typing)                                                   \
  template <int axis, detail::shaped::Typed X>                               \
  [[nodiscard]] auto name(const X& x) {                                      \
    using namespace detail::shaped;                                          \
    return typed<along(elementwise<X>(typing), axis)>(name(plain(x), axis)); \
  }
#define MIND_REDUCTION(name, typing)                                                                             \
  template <int... axes, detail::shaped::Typed X>                                                                \
  [[nodiscard]] auto name(const X& x) {                                                                          \
    using namespace detail::shaped;                                                                              \
    if constexpr (sizeof...(axes) == 0)                                                                          \
      return typed<reduced(form_of<X>, typing, {}, false)>(name(plain(x)));                                      \
    else                                                                                                         \
      return typed<reduced(form_of<X>, typing, {axes...}, false)>(name(plain(x), {axes...}));                    \
  }                                                                                                              \
  template <int axis, int... others, detail::shaped::Typed X>                                                    \
  [[nodiscard]] auto name(const X& x, KeepDim) {                                                                 \
    using namespace detail::shaped;                                                                              \
    return typed<reduced(form_of<X>, typing, {axis, others...}, true)>(name(plain(x), {axis, others...}, true)); \
  }
#define MIND_CONVOLUTION(name, spatial)                                                                      \
  template <int stride = 1, int padding = 0, int dilation = 1, int groups = 1, detail::shaped::Typed X,      \
            detail::shaped::Typed Weight, detail::shaped::Typed... Bias>                                     \
    requires(sizeof...(Bias) <= 1)                                                                           \
  [[nodiscard]] auto name(const X& x, const Weight& weight, const Bias&... bias) {                           \
    using namespace detail::shaped;                                                                          \
    constexpr Form y = convolved(form_of<X>, form_of<Weight>, spatial, {stride, padding, dilation}, groups); \
    return typed<biased(y, form_of<Weight>, {form_of<Bias>...})>(                                            \
        name(plain(x), plain(weight), {stride, padding, dilation, groups, Tensor(bias...)}));                \
  }                                                                                                          \
  template <detail::shaped::Typed X, detail::shaped::Typed Weight>                                           \
  [[nodiscard]] auto name(const X& x, const Weight& weight, const ConvOptions& options) {                    \
    using namespace detail::shaped;                                                                          \
    return typed<convolved(form_of<X>, form_of<Weight>, spatial, {1, 0, 1}, dyn)>(                           \
        name(plain(x), plain(weight), options));                                                             \
  }
#define MIND_POOL(name, spatial)                                                                \
  template <int kernel, int stride = kernel, int padding = 0, detail::shaped::Typed X>          \
  [[nodiscard]] auto name(const X& x) {                                                         \
    using namespace detail::shaped;                                                             \
    return typed<pooled(form_of<X>, spatial, kernel, {stride, padding, 1})>(                    \
        name(plain(x), kernel, {stride, padding}));                                             \
  }                                                                                             \
  template <detail::shaped::Typed X>                                                            \
  [[nodiscard]] auto name(const X& x, const Axes& kernel, const PoolOptions& options = {}) {    \
    using namespace detail::shaped;                                                             \
    return typed<pooled(form_of<X>, spatial, dyn, {1, 0, 1})>(name(plain(x), kernel, options)); \
  }                                                                                             \
  template <int... size, detail::shaped::Typed X>                                               \
    requires(sizeof...(size) == (spatial))                                                      \
  [[nodiscard]] auto adaptive_##name(const X& x) {                                              \
    using namespace detail::shaped;                                                             \
    return typed<resized(form_of<X>, {size...})>(adaptive_##name(plain(x), {size...}));         \
  }

// clang-format off
MIND_ARITHMETIC(+, same) MIND_ARITHMETIC(-, same) MIND_ARITHMETIC(*, same) MIND_ARITHMETIC(/, floating)
MIND_ARITHMETIC(%, same) MIND_ARITHMETIC(&, same) MIND_ARITHMETIC(|, same) MIND_ARITHMETIC(^, same)
MIND_PREFIX(-) MIND_PREFIX(~)
MIND_BINARY(operator<, truth) MIND_BINARY(operator<=, truth) MIND_BINARY(operator==, truth)
MIND_BINARY(operator>, truth) MIND_BINARY(operator>=, truth) MIND_BINARY(operator!=, truth)
MIND_BINARY(logical_and, truth) MIND_BINARY(logical_or, truth) MIND_BINARY(logical_xor, truth)
MIND_BINARY(isclose, truth) MIND_BINARY(floor_div, same) MIND_BINARY(fmod, same) MIND_BINARY(pow, same)
MIND_BINARY(maximum, same) MIND_BINARY(minimum, same) MIND_BINARY(fmax, same) MIND_BINARY(fmin, same)
MIND_BINARY(clamp_min, same) MIND_BINARY(clamp_max, same)
MIND_BINARY(bitwise_left_shift, same) MIND_BINARY(bitwise_right_shift, same)
MIND_BINARY(atan2, floating) MIND_BINARY(hypot, floating) MIND_BINARY(logaddexp, floating)
MIND_BINARY(copysign, floating) MIND_BINARY(xlogy, floating)

MIND_UNARY(exp, floating) MIND_UNARY(exp2, floating) MIND_UNARY(expm1, floating) MIND_UNARY(log, floating)
MIND_UNARY(log2, floating) MIND_UNARY(log10, floating) MIND_UNARY(log1p, floating) MIND_UNARY(logit, floating)
MIND_UNARY(sqrt, floating) MIND_UNARY(rsqrt, floating) MIND_UNARY(reciprocal, floating) MIND_UNARY(sigmoid, floating)
MIND_UNARY(sin, floating) MIND_UNARY(cos, floating) MIND_UNARY(tan, floating) MIND_UNARY(erf, floating)
MIND_UNARY(asin, floating) MIND_UNARY(acos, floating) MIND_UNARY(atan, floating) MIND_UNARY(erfc, floating)
MIND_UNARY(sinh, floating) MIND_UNARY(cosh, floating) MIND_UNARY(tanh, floating)
MIND_UNARY(asinh, floating) MIND_UNARY(acosh, floating) MIND_UNARY(atanh, floating)
MIND_UNARY(abs, same) MIND_UNARY(sign, same) MIND_UNARY(square, numeric) MIND_UNARY(nan_to_num, same)
MIND_UNARY(floor, same) MIND_UNARY(ceil, same) MIND_UNARY(trunc, same) MIND_UNARY(round, same) MIND_UNARY(frac, same)
MIND_UNARY(isnan, truth) MIND_UNARY(isinf, truth) MIND_UNARY(isfinite, truth) MIND_UNARY(signbit, truth)
MIND_UNARY(logical_not, truth)

MIND_UNARY(relu, same) MIND_UNARY(relu6, same) MIND_UNARY(hardtanh, same) MIND_UNARY(leaky_relu, floating)
MIND_UNARY(elu, floating) MIND_UNARY(celu, floating) MIND_UNARY(selu, floating) MIND_UNARY(gelu, floating)
MIND_UNARY(gelu_tanh, floating) MIND_UNARY(silu, floating) MIND_UNARY(mish, floating) MIND_UNARY(softplus, floating)
MIND_UNARY(softsign, floating) MIND_UNARY(hardsigmoid, floating) MIND_UNARY(hardswish, floating)
MIND_UNARY(log_sigmoid, floating) MIND_UNARY(layer_norm, same) MIND_UNARY(rms_norm, same) MIND_UNARY(dropout, same)
MIND_UNARY(param, same)

MIND_ALONG(softmax, floating) MIND_ALONG(log_softmax, floating) MIND_ALONG(logcumsumexp, floating)
MIND_ALONG(cumsum, counting) MIND_ALONG(cumprod, counting)

MIND_REDUCTION(sum, counting) MIND_REDUCTION(prod, counting) MIND_REDUCTION(nansum, counting)
MIND_REDUCTION(mean, same) MIND_REDUCTION(nanmean, same) MIND_REDUCTION(var, same) MIND_REDUCTION(stddev, same)
MIND_REDUCTION(max, same) MIND_REDUCTION(min, same) MIND_REDUCTION(logsumexp, floating)
MIND_REDUCTION(all, truth) MIND_REDUCTION(any, truth)
MIND_REDUCTION(argmax, position) MIND_REDUCTION(argmin, position) MIND_REDUCTION(count_nonzero, position)

MIND_CONVOLUTION(conv1d, 1) MIND_CONVOLUTION(conv2d, 2) MIND_CONVOLUTION(conv3d, 3)
MIND_POOL(max_pool1d, 1) MIND_POOL(max_pool2d, 2) MIND_POOL(max_pool3d, 3)
MIND_POOL(avg_pool1d, 1) MIND_POOL(avg_pool2d, 2) MIND_POOL(avg_pool3d, 3)

#undef MIND_UNARY
#undef MIND_PREFIX
#undef MIND_BINARY
#undef MIND_ARITHMETIC
#undef MIND_ALONG
#undef MIND_REDUCTION
#undef MIND_CONVOLUTION
#undef MIND_POOL

template <detail::shaped::Typed Condition, class A, class B>
  requires detail::shaped::Operands<Condition, A, B>
[[nodiscard]] auto where(const Condition& condition, const A& a, const B& b) {
  // clang-format on
  using namespace detail::shaped;
  constexpr DType dtype = common_dtype({form_of<A>, form_of<B>});
  return typed<with_dtype(elementwise<Condition, A, B>(same), dtype)>(where(plain(condition), plain(a), plain(b)));
}

template <detail::shaped::Typed X, class Min, class Max>
  requires detail::shaped::Operands<X, Min, Max>
[[nodiscard]] auto clamp(const X& x, const Min& min, const Max& max) {
  using namespace detail::shaped;
  return typed<elementwise<X, Min, Max>(same)>(clamp(plain(x), plain(min), plain(max)));
}

template <detail::shaped::Typed A, detail::shaped::Typed B>
[[nodiscard]] auto matmul(const A& a, const B& b) {
  using namespace detail::shaped;
  return typed<multiplied(form_of<A>, form_of<B>)>(matmul(plain(a), plain(b)));
}

template <detail::shaped::Typed X, detail::shaped::Typed Weight, detail::shaped::Typed... Bias>
  requires(sizeof...(Bias) <= 1)
[[nodiscard]] auto linear(const X& x, const Weight& weight, const Bias&... bias) {
  using namespace detail::shaped;
  constexpr Form y = biased(projected(form_of<X>, form_of<Weight>), form_of<Weight>, {form_of<Bias>...});
  return typed<y>(linear(plain(x), plain(weight), plain(bias)...));
}

template <int axis = 0, detail::shaped::Typed First, detail::shaped::Typed... Others>
[[nodiscard]] auto concat(const First& first, const Others&... others) {
  using namespace detail::shaped;
  return typed<concatenated({form_of<First>, form_of<Others>...}, axis)>(
      concat({plain(first), plain(others)...}, axis));
}

template <detail::shaped::Typed X>
[[nodiscard]] X grad(const Tensor& loss, const X& wrt) {
  return X(grad(loss, detail::shaped::plain(wrt)));
}

}  // namespace mind
