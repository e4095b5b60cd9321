#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/math/expand.h"
#include "uop/rewrite.h"

namespace mind::uop {
namespace {

template <class T>
using Limits = std::numeric_limits<T>;
template <class F>
using Word = std::conditional_t<sizeof(F) == 4, uint32_t, uint64_t>;

constexpr float infinity = Limits<float>::infinity(), nan = Limits<float>::quiet_NaN();

template <class T>
Bits encode(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::bit_cast<Word<T>>(value);
  return static_cast<Bits>(value);
}

template <class T>
T decode(Bits bits) {
  if constexpr (std::is_floating_point_v<T>) return std::bit_cast<T>(static_cast<Word<T>>(bits));
  return static_cast<T>(bits);
}

/// An expression in operands 0 and 1, as a C++ function.
template <class Result, class Source = Result>
auto compile(const UOp& expression) {
  return [evaluator = Evaluator({expression})](Source a, Source b = {}) mutable {
    return decode<Result>(evaluator(std::array{encode(a), encode(b)})[0]);
  };
}

template <class T>
auto unary_function(Op op) {
  return compile<T>(unary(op, operand(dtype_of<T>, 0)));
}

template <class T>
auto binary_function(Op op) {
  return compile<T>(binary(op, operand(dtype_of<T>, 0), operand(dtype_of<T>, 1)));
}

template <class F>
bool same(F a, F b) {
  return encode(a) == encode(b) || (std::isnan(a) && std::isnan(b));
}

/// In units in the last place. Zeros, infinities and NaN must be exact.
template <class F>
double error_of(F result, long double exact) {
  const auto rounded = static_cast<F>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(result) || exact == 0) return same(result, rounded) ? 0 : infinity;
  if (std::signbit(result) != std::signbit(exact)) return infinity;
  const int exponent = std::max(std::ilogb(exact) + 1, Limits<F>::min_exponent);
  return static_cast<double>(std::ldexp(std::abs(result - exact), Limits<F>::digits - exponent));
}

/// Special values, and where results overflow or vanish, each with its neighbours and both signs.
template <class F>
std::vector<F> edges() {
  using L = Limits<F>;
  std::vector<F> values{L::quiet_NaN()};
  for (const F x : std::initializer_list<F>{0, L::min(), L::epsilon(), 0.5, 1, 1.5, 2, 2.5, 3, 4, 6, 1 / L::epsilon(),
                                            2 / L::epsilon(), std::numbers::pi_v<F>, std::log(L::max()),
                                            std::log(L::min()), std::log(L::denorm_min()), L::max()}) {
    for (const F near : {std::nextafter(x, F(0)), x, std::nextafter(x, L::infinity())}) {
      values.insert(values.end(), {near, -near});
    }
  }
  return values;
}

class Random {
 public:
  Bits bits() { return engine_(); }
  /// Between -limit and limit.
  double uniform(double limit) { return limit * 0x1p-63 * static_cast<double>(static_cast<int64_t>(bits())); }

 private:
  std::mt19937_64 engine_{1};
};

/// The edges, arbitrary bit patterns, and numbers of everyday sizes.
template <class F>
std::vector<F> samples() {
  std::vector<F> values = edges<F>();
  Random random;
  for (int i = 0; i < 10000; ++i) {
    values.push_back(decode<F>(random.bits()));
    for (const int limit : {1, 6, Limits<F>::max_exponent}) values.push_back(static_cast<F>(random.uniform(limit)));
  }
  return values;
}

template <class F>
std::vector<std::pair<F, F>> edge_pairs() {
  std::vector<std::pair<F, F>> pairs;
  for (const F a : edges<F>()) {
    for (const F b : edges<F>()) pairs.emplace_back(a, b);
  }
  return pairs;
}

/// A failure shows the first input that fails, and no more.
#define REQUIRE_AT(condition, a, b) \
  if (!(condition)) FAIL(#condition, " at ", +(a), ", ", +(b))

TEST_CASE_TEMPLATE("elementary functions keep their error bounds", F, float, double) {
  struct Row {
    Op op;
    long double (*exact)(long double);
    double bound;
  };
  std::vector<F> inputs = samples<F>();
  // The f32 and the f64 that come nearest to a multiple of pi/2.
  inputs.push_back(static_cast<F>(sizeof(F) == 4 ? 16367173 * 0x1p72 : 6381956970095103 * 0x1p797));
  for (int i = 1; i < 1000; ++i) inputs.push_back(static_cast<F>(i * std::numbers::pi / 2));
  // Where the logarithms have their zeros and poles, sinh overflows, and erfc vanishes.
  Random random;
  for (int i = 0; i < 2000; ++i) {
    const auto near_one = static_cast<F>(1 + std::ldexp(random.uniform(1), -(i % Limits<F>::digits)));
    inputs.insert(inputs.end(), {near_one, -near_one, static_cast<F>(std::log(Limits<F>::max()) + random.uniform(1)),
                                 static_cast<F>(std::sqrt(-std::log(Limits<F>::min())) + random.uniform(1))});
  }

  const double loosest = sizeof(F) == 4 ? 2 : 2.5;
  const Row rows[] = {
      {Op::Exp, expl, 1},     {Op::Exp2, exp2l, 1},     {Op::Expm1, expm1l, 2},     {Op::Log, logl, 1.5},
      {Op::Log2, log2l, 1},   {Op::Log10, log10l, 1},   {Op::Log1p, log1pl, 1.5},   {Op::Sin, sinl, 1},
      {Op::Cos, cosl, 1},     {Op::Tan, tanl, 1.5},     {Op::Asin, asinl, 1.5},     {Op::Acos, acosl, 1.5},
      {Op::Sinh, sinhl, 2},   {Op::Cosh, coshl, 1.5},   {Op::Tanh, tanhl, loosest}, {Op::Asinh, asinhl, 1.5},
      {Op::Acosh, acoshl, 2}, {Op::Atanh, atanhl, 1.5}, {Op::Erf, erfl, loosest},   {Op::Erfc, erfcl, 2.5}};
  for (const Row& row : rows) {
    INFO(std::string(name_of(row.op)));
    auto function = unary_function<F>(row.op);
    for (const F x : inputs) {
      const double error = error_of(function(x), row.exact(x));
      REQUIRE_AT(error < row.bound, x, error);
    }
  }
}

TEST_CASE_TEMPLATE("functions reach their limits exactly", F, float, double) {
  CHECK(unary_function<F>(Op::Exp)(0) == 1);
  CHECK(unary_function<F>(Op::Cos)(0) == 1);
  CHECK(unary_function<F>(Op::Expm1)(-infinity) == -1);
  CHECK(unary_function<F>(Op::Cosh)(0) == 1);
  CHECK(unary_function<F>(Op::Erfc)(0) == 1);
  CHECK(unary_function<F>(Op::Erfc)(-infinity) == 2);
  auto exp2 = unary_function<F>(Op::Exp2), log2 = unary_function<F>(Op::Log2), log10 = unary_function<F>(Op::Log10);
  for (int n = Limits<F>::min_exponent - Limits<F>::digits; n < Limits<F>::max_exponent; ++n) {
    REQUIRE_AT(exp2(F(n)) == std::ldexp(F(1), n) && log2(std::ldexp(F(1), n)) == F(n), n, 0);
  }
  F power = 1;
  for (int n = 0; n <= 10; ++n, power *= 10) REQUIRE_AT(log10(power) == F(n), n, 0);
  for (const Op op : {Op::Tanh, Op::Erf}) {
    auto function = unary_function<F>(op);
    CHECK(function(infinity) == 1);
    for (const F x : samples<F>()) REQUIRE_AT(!(function(x) > 1) && same(function(-x), -function(x)), x, 0);
  }
}

TEST_CASE_TEMPLATE("pow keeps its error bound and the special cases of C", F, float, double) {
  auto pairs = edge_pairs<F>();
  Random random;
  for (const F x : samples<F>()) {
    // Exponents that spread the result over the whole range.
    const auto y = static_cast<F>(random.uniform(Limits<F>::max_exponent * 1.2) / std::log2(std::abs(x)));
    if (!std::isnan(x)) pairs.emplace_back(x, x < 0 ? std::round(y) : y);
  }
  auto pow = binary_function<F>(Op::Pow);
  for (const auto& [x, y] : pairs) REQUIRE_AT(error_of(pow(x, y), powl(x, y)) < 1, x, y);

  for (F x = 2; x < 300; ++x) {
    for (F y = 1, power = x; power < 2 / Limits<F>::epsilon(); ++y, power *= x) REQUIRE_AT(pow(x, y) == power, x, y);
  }
}

TEST_CASE_TEMPLATE("atan2 and hypot keep their error bounds and the special cases of C", F, float, double) {
  auto pairs = edge_pairs<F>();
  const std::vector<F> values = samples<F>();
  Random random;
  for (const F a : values) {
    pairs.insert(pairs.end(), {{a, 1}, {a, values[random.bits() % values.size()]}, {a, a * F(random.uniform(3))}});
  }
  auto atan2 = binary_function<F>(Op::Atan2), hypot = binary_function<F>(Op::Hypot);
  for (const auto& [a, b] : pairs) {
    REQUIRE_AT(error_of(atan2(a, b), atan2l(a, b)) < 2, a, b);
    REQUIRE_AT(error_of(hypot(a, b), hypotl(a, b)) < 1.5, a, b);
  }
}

TEST_CASE_TEMPLATE("abs and rounding are exact", F, float, double) {
  const std::pair<Op, long double (*)(long double)> rows[] = {
      {Op::Abs, fabsl}, {Op::Floor, floorl}, {Op::Ceil, ceill}, {Op::Round, nearbyintl}};
  for (const auto& [op, exact] : rows) {
    auto function = unary_function<F>(op);
    for (const F x : samples<F>()) REQUIRE_AT(same(function(x), static_cast<F>(exact(x))), x, function(x));
  }
}

TEST_CASE_TEMPLATE("max and min take a NaN from either side", F, float, double) {
  auto max = binary_function<F>(Op::Max), min = binary_function<F>(Op::Min);
  for (const auto& [a, b] : edge_pairs<F>()) {
    REQUIRE_AT(same(max(a, b), a > b || std::isnan(a) ? a : b), a, b);
    REQUIRE_AT(same(min(a, b), a < b || std::isnan(a) ? a : b), a, b);
  }
}

/// Python's divmod, which PyTorch follows.
template <class F>
std::pair<F, F> float_divmod(F a, F b) {
  F remainder = std::fmod(a, b), quotient = (a - remainder) / b;
  if (b == 0) return {a / b, remainder};
  if (remainder != 0 && (b < 0) != (remainder < 0)) remainder += b, quotient -= 1;
  if (quotient == 0) return {std::copysign(F(0), a / b), remainder};
  const F below = std::floor(quotient);
  return {quotient - below > 0.5 ? below + 1 : below, remainder};
}

TEST_CASE_TEMPLATE("floor division of floats is exact", F, float, double) {
  auto pairs = edge_pairs<F>();
  const std::vector<F> values = samples<F>();
  Random random;
  for (const F a : values) pairs.emplace_back(a, values[random.bits() % values.size()]);

  auto divide = binary_function<F>(Op::FloorDiv), modulo = binary_function<F>(Op::Mod);
  auto fmod = binary_function<F>(Op::Fmod);
  for (const auto& [a, b] : pairs) {
    const auto [quotient, remainder] = float_divmod(a, b);
    const bool beyond_limit = std::abs(a / b) > 0x1p300;
    REQUIRE_AT(same(divide(a, b), quotient), a, b);
    REQUIRE_AT(same(modulo(a, b), remainder) || (beyond_limit && std::isnan(modulo(a, b))), a, b);
    REQUIRE_AT(same(fmod(a, b), std::fmod(a, b)) || (beyond_limit && std::isnan(fmod(a, b))), a, b);
  }
}

template <class I>
std::vector<I> integers() {
  std::vector<I> values{Limits<I>::min(), Limits<I>::min() + 1, Limits<I>::max() - 1, Limits<I>::max()};
  for (int i = -9; i <= 9; ++i) values.push_back(static_cast<I>(i));
  Random random;
  for (int i = 0; i < 20; ++i) values.push_back(static_cast<I>(random.bits()));
  return values;
}

TEST_CASE_TEMPLATE("floor division of integers never traps", I, int8_t, int32_t, int64_t, uint8_t, uint64_t) {
  const UOp x = operand(dtype_of<I>, 0), y = operand(dtype_of<I>, 1);
  auto divide = compile<I>(floor_div(x, y)), modulo = compile<I>(x % y), fmod = binary_function<I>(Op::Fmod);
  // The evaluator forgives a division that hardware would not, so look at what it is asked to divide by.
  auto divisor = compile<I>(find_all(expand_all(x % y), Op::Rem).at(0)[1]);
  for (const I b : integers<I>()) {
    auto divide_by_constant = compile<I>(floor_div(x, b));
    for (const I a : integers<I>()) {
      const __int128 wide = +a, remainder = b == 0 ? 0 : (wide % b + b) % b;
      const auto quotient = static_cast<I>(b == 0 ? 0 : (wide - remainder) / b);
      REQUIRE_AT(divide(a, b) == quotient && divide_by_constant(a) == quotient && modulo(a, b) == remainder, a, b);
      REQUIRE_AT(fmod(a, b) == (b == 0 ? 0 : wide % b), a, b);
      REQUIRE_AT(divisor(a, b) != 0 && wide / divisor(a, b) <= Limits<I>::max(), a, b);
    }
  }
}

TEST_CASE("bounds spare a division its guards") {
  const UOp natural = cast(operand(u8, 0), index_type), any = operand(index_type, 0);
  CHECK(expand_all(floor_div(natural, natural + 1)) == natural / (natural + 1));
  CHECK(expand_all(natural % 7) == binary(Op::Rem, natural, 7));
  CHECK(expand_all(floor_div(operand(u64, 0), 7)) == operand(u64, 0) / 7);
  CHECK(compile<int64_t>(floor_div(any, 4))(-9) == -3);
  CHECK(compile<int64_t>(any % operand(index_type, 1))(9, -4) == -3);
}

TEST_CASE_TEMPLATE("integer abs and powers wrap", I, int8_t, int32_t, int64_t, uint8_t, uint64_t) {
  auto abs = unary_function<I>(Op::Abs);
  auto pow = binary_function<I>(Op::Pow);
  for (const I a : integers<I>()) {
    REQUIRE_AT(abs(a) == static_cast<I>(a > 0 ? encode(a) : -encode(a)), a, 0);
    Bits power = 1;
    for (I b = 0; b < 127; ++b, power *= encode(a)) REQUIRE_AT(pow(a, b) == static_cast<I>(power), a, b);
  }
  CHECK(pow(I(-1), Limits<I>::max()) == I(-1));
  if constexpr (std::is_signed_v<I>) {
    CHECK(std::array{pow(1, -2), pow(-1, -2), pow(-1, -3), pow(2, -1), pow(0, -1)} == std::array<I, 5>{1, 1, -1, 0, 0});
  }
}

template <class F, class I>
void check_saturation() {
  auto convert = compile<I, F>(cast(operand(dtype_of<F>, 0), dtype_of<I>));
  std::vector<F> inputs = edges<F>();
  for (const I i : integers<I>()) inputs.insert(inputs.end(), {F(i), F(i) - F(0.5), std::nextafter(F(i), F(0))});
  for (const F x : inputs) {
    const I expected = std::isnan(x) ? 0 : I(std::clamp<long double>(x, Limits<I>::min(), Limits<I>::max()));
    REQUIRE_AT(convert(x) == expected, x, convert(x));
  }
}

TEST_CASE_TEMPLATE("casts to integers saturate", I, int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t) {
  check_saturation<float, I>();
  check_saturation<double, I>();
}

struct SmallFloat {
  DType dtype;
  int mantissa_bits, bias;
  Bits greatest, sign;

  /// By the definition, and continued past the greatest finite code.
  float value(Bits code) const {
    const int exponent = static_cast<int>(code >> mantissa_bits), unit = 1 << mantissa_bits;
    const auto mantissa = static_cast<float>(code % unit + (exponent > 0 ? unit : 0));
    return std::ldexp(mantissa, std::max(exponent, 1) - bias - mantissa_bits);
  }
};

constexpr SmallFloat small_floats[] = {{f16, 10, 15, 0x7bff, 0x8000},
                                       {bf16, 7, 127, 0x7f7f, 0x8000},
                                       {f8e4m3, 3, 7, 0x7e, 0x80},
                                       {f8e5m2, 2, 15, 0x7b, 0x80}};

TEST_CASE("every small float converts exactly, and ties between them go to even") {
  for (const SmallFloat& format : small_floats) {
    INFO(name_of(Type(format.dtype)));
    auto widen = compile<float, Bits>(cast(operand(format.dtype, 0), f32));
    auto narrow = compile<Bits, float>(cast(operand(f32, 0), format.dtype));
    for (Bits code = 0; code <= format.greatest; ++code) {
      const float value = format.value(code), tie = value + (format.value(code | 1) - format.value(code & ~1)) / 2;
      REQUIRE_AT(same(widen(code), value) && same(widen(code | format.sign), -value), code, value);
      REQUIRE_AT(narrow(value) == code && narrow(-value) == (code | format.sign), code, value);
      REQUIRE_AT(narrow(tie) == code + code % 2, code, tie);
      REQUIRE_AT(narrow(std::nextafter(tie, 0.f)) == code && narrow(std::nextafter(tie, infinity)) == code + 1, code,
                 tie);
    }
    for (const float x : {infinity, -infinity, Limits<float>::max()}) {
      CHECK(same(widen(narrow(x)), format.dtype == f8e4m3 ? nan : x * 2));
    }
    for (Bits code = format.greatest + 2; code < format.sign; ++code) REQUIRE_AT(std::isnan(widen(code)), code, 0);
    CHECK(std::isnan(widen(narrow(nan))));
    for (const Bits payload : {0x7f800001u, 0xffffffffu}) CHECK(narrow(decode<float>(payload)) == narrow(nan));
  }
}

double value_of(const UOp& node) { return to_scalar(Evaluator({node})({})[0], node.dtype()).as<double>(); }

TEST_CASE("operations on small floats round at each step") {
  CHECK(value_of(constant(f16, 2048) + 1 + 1) == 2048);
  CHECK(value_of(unary(Op::Exp, constant(bf16, 1))) == 2.71875);
  CHECK(value_of(fma(constant(f8e4m3, 3), 5, 2)) == 16);
  CHECK(value_of(constant(f8e5m2, -2) < 1) == 1);
  CHECK(value_of(cast(constant(f16, -300.5), i8)) == -128);
  CHECK(value_of(cast(constant(f16, 257), bf16)) == 256);
  CHECK(value_of(cast(constant(f16, -0.0), bool_)) == 0);
}

TEST_CASE("the edges of arithmetic are as documented") {
  CHECK(value_of(unary(Op::Log, unary(Op::Exp, constant(f32, 120)))) == infinity);
  CHECK(value_of(cast(cast(constant(f32, 2049), f16), f32)) == 2048);
  CHECK(value_of(cast(cast(constant(f32, 70000), f16), f32)) == infinity);
  for (const DType dtype : {i32, f32}) {
    CHECK(value_of(floor_div(constant(dtype, -9), 4)) == -3);
    CHECK(value_of(constant(dtype, -9) % 4) == 3);
    CHECK(value_of(floor_div(constant(dtype, 9), -4)) == -3);
    CHECK(value_of(constant(dtype, 9) % -4) == -3);
  }
  CHECK(value_of(constant(i32, 7) % 0) == 0);
  CHECK(value_of(constant(i32, Limits<int32_t>::min()) % -1) == 0);
}

TEST_CASE("threefry gives the known answers of Random123") {
  auto threefry = binary_function<uint64_t>(Op::Threefry);
  CHECK(threefry(0, 0) == 0x99ba4efe'6b200159);
  CHECK(threefry(~Bits{0}, ~Bits{0}) == 0xbb002be7'1cb996fc);
  CHECK(threefry(0x85a308d3'243f6a88, 0x03707344'13198a2e) == 0x483df7a0'c4923a9c);
}

TEST_CASE("expansions keep the type and lanes, and need f64 only for f64") {
  for (const DType dtype : {f8e4m3, bf16, f32, f64, i16, u64, index_type, bool_}) {
    const UOp vector = operand({dtype, 8}, 0), scalar = operand(dtype, 1);
    UOps nodes{cast(vector, i32), cast(vector, f16)};
    for (const Op op : {Op::Max, Op::FloorDiv, Op::Mod, Op::Fmod, Op::Pow}) {
      nodes.insert(nodes.end(), {binary(op, vector, scalar), binary(op, scalar, vector)});
    }
    for (const Op op : {Op::Abs, Op::Floor, Op::Ceil, Op::Round}) nodes.push_back(unary(op, vector));
    for (Op op = Op::Exp; is_float(dtype) && op <= Op::Hypot; op = static_cast<Op>(static_cast<int>(op) + 1)) {
      nodes.push_back(op <= Op::Erf ? unary(op, vector) : binary(op, scalar, vector));
    }
    for (const UOp& node : nodes) {
      const UOp expanded = expand_all(node);
      CHECK(expanded.type() == node.type());
      CHECK(std::ranges::none_of(topological_order(expanded), [&](const UOp& step) {
        const auto agrees = [&](const UOp& source) { return source.dtype() == step.sources().back().dtype(); };
        const bool well_typed = std::all_of(step.sources().begin() + step.is(Op::Where), step.sources().end(), agrees);
        return !well_typed || has_expansion(step) || (step.dtype() == f64 && dtype != f64);
      }));
    }
  }
}

}  // namespace
}  // namespace mind::uop
