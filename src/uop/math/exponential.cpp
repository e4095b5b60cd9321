// The exponential and the functions built on it. Each takes a multiple of ln 2 out of its argument, approximates on
// what is left, and puts the multiple back as a power of two.
#include "uop/math/functions.h"

namespace mind::uop::math {
namespace {

/// (e^r - 1 - r) / r^2, for |r| <= ln 2 / 2.
constexpr Polynomial exp_tail{
    {0.49999997, 0.16666542, 0.0416674912, 0.00836671237, 0.0013865768},
    {0.5, 0.16666666666666677, 0.04166666666666661, 0.008333333333321416, 0.0013888888888923833, 0.00019841269886693955,
     2.4801587237530645e-05, 2.7557243608126595e-06, 2.7557352775829514e-07, 2.510925766993911e-08,
     2.0889585743983412e-09}};

/// (tanh r - r) / r^3 in r^2, for |r| <= ln 2 / 4.
constexpr Polynomial tanh_tail{{-0.333333224, 0.133311495, -0.0527184755},
                               {-0.3333333333333247, 0.1333333333277565, -0.05396825276745715, 0.02186936960250155,
                                -0.008857270880125228, 0.003444363911240435}};

/// (sinh r - r) / r^3 in r^2, for |r| <= 1.
constexpr Polynomial sinh_tail{
    {0.166666672, 0.00833331514, 0.000198416659, 2.78998391e-06},
    {0.16666666666666669, 0.00833333333333297, 0.00019841269841531245, 2.7557319130352524e-06, 2.5052126861989364e-08,
     1.6056999965204122e-10, 7.765916630596675e-13}};

/// -log(erfc x) / x - 1, from 0 to where erf x rounds to 1: 4 in f32, 6 in f64.
constexpr Polynomial erf_exponent{
    {0.128379181, 0.636618912, 0.102783024, -0.0191757232, -0.000112242837, 0.00161259784, -0.000599592167,
     0.000107340529, -7.99304871e-06},
    {0.12837916709551253,     0.6366197723675955,      0.10277260330106748,    -0.019128446987397015,
     -0.0002091949241534327,  0.0016962082007002683,   -0.0005901351022696067, 2.591396649620014e-05,
     6.439593333254356e-05,   -2.952780331059379e-05,  3.097955033688795e-06,  3.216749997332495e-06,
     -2.1143252756553063e-06, 6.269693786297689e-07,   -4.445799984659302e-08, -5.058200302423968e-08,
     2.902739094227248e-08,   -9.170518238411502e-09,  2.0020817187581905e-09, -3.152929788564713e-10,
     3.547649117942039e-11,   -2.7193989742520693e-12, 1.2755072736197649e-13, -2.7650208368105915e-15}};

/// ((1 + 2x) e^(x^2) erfc x - 1) / t in t - 1, for t = 2x / (x + 3), from 0 to where erfc x vanishes.
constexpr Polynomial erfc_correction{
    {0.253008068, -0.388629228, 0.341066539, -0.211419806, 0.0921517834, -0.0238563567, 4.69114093e-05, 0.0025130827,
     -0.000496253546, -0.000261736801},
    {0.25300805826972966,     -0.3886291643943107,     0.34106687004085734,    -0.21142171133811063,
     0.092148047922946,       -0.023840020578438658,   6.950565654604783e-05,  0.0024598861500132628,
     -0.0005711957531894752,  -0.00020863642262207088, 0.0001034763727711094,  2.16223785472922e-05,
     -1.6671889147177428e-05, -3.4262568852351384e-06, 2.6922837633334266e-06, 7.737129075514004e-07,
     -4.134001292134244e-07,  -1.9213874477806111e-07, 4.843963529092532e-08,  4.133800835031625e-08,
     -4.586463697475869e-10,  -5.3605652513160555e-09, -1.038604950227782e-09}};

/// x = n * step * ln 2 + rest, for the nearest integer n. Adding a large number rounds the quotient, and leaves
/// n + offset in the low bits of the sum: no conversion is needed, and a NaN does no harm.
class Reduction {
 public:
  Reduction(const UOp& x, double step, int offset) {
    const double shifter = 1.5 * power_of_two(format_of(x.dtype()).mantissa_bits) + offset;
    const UOp shifted = fma(x, 1 / (step * ln2.high), shifter);
    const Pair unit = Precise{-step * ln2.high, -step * ln2.low}.as(x.dtype());
    count_ = shifted - shifter;
    exponent_ = unsigned_bits(shifted);
    exact_rest_ = residual(count_, unit.high, x);
    unit_low_ = unit.low;
  }

  UOp rest() const { return fma(count_, unit_low_, exact_rest_); }
  /// With the low part of x added. Should that outweigh the rest, both are too small for a rounding to matter.
  Pair rest(const UOp& low) const { return exact_sum(exact_rest_, fma(count_, unit_low_, low)); }

  /// 2^n, if the offset is the bias.
  UOp power() const { return from_exponent(exponent_); }
  /// y * 2^n, if the offset is twice the bias. Two factors reach the subnormals and overflow, and only one rounds.
  UOp scale(const UOp& y) const {
    const UOp half = exponent_ >> 1;
    return y * from_exponent(half) * from_exponent(exponent_ - half);
  }

 private:
  UOp from_exponent(const UOp& biased) const {
    return bitcast(biased << format_of(count_.dtype()).mantissa_bits, count_.dtype());
  }

  UOp count_, exponent_, exact_rest_, unit_low_;
};

/// The widest range that `scale` allows. At its low end a factor is zero, so the -inf of a masked softmax causes no
/// underflow, which some CPUs take long over.
double exp_limit(DType dtype) { return 2 * format_of(dtype).bias() * ln2.high; }

Reduction reduce_for_exp(const UOp& x) {
  const double limit = exp_limit(x.dtype());
  return {at_most(at_least(x, -limit), limit), 1, 2 * format_of(x.dtype()).bias()};
}

UOp expm1_near_zero(const UOp& r) { return fma(r * r, exp_tail(r), r); }

UOp exp_near_zero(const UOp& r) { return fma(fma(exp_tail(r), r, 1), r, 1); }

/// e^|x| / 2, which overflows later than e^|x|.
UOp half_exp(const UOp& x) {
  const Reduction reduction = reduce_for_exp(magnitude(x));
  return reduction.scale(exp_near_zero(reduction.rest()) * 0.5);
}

}  // namespace

UOp exp(const UOp& x) {
  const Reduction reduction = reduce_for_exp(x);
  return reduction.scale(exp_near_zero(reduction.rest()));
}

UOp exp(const Pair& x) {
  const DType dtype = x.high.dtype();
  const Reduction reduction = reduce_for_exp(x.high);
  const auto [r, r_low] = reduction.rest(where(magnitude(x.high) < exp_limit(dtype), x.low, 0));
  const auto [head, head_low] = exact_sum(constant(dtype, 1), r);
  return reduction.scale(head + fma(r * r, exp_tail(r), fma(r_low, head, head_low)));
}

UOp exp2(const UOp& x) { return exp(multiply(ln2.as(x.dtype()), x)); }

UOp expm1(const UOp& x) {
  const Format format = format_of(x.dtype());
  const UOp clamped = at_most(at_least(x, -(format.mantissa_bits + 4) * ln2.high), (format.bias() + 1.25) * ln2.high);
  // 2^n overflows before the result does, so work with half of it.
  const Reduction reduction(clamped, 1, format.bias() - 1);
  const UOp half = reduction.power();
  const UOp result = fma(half, expm1_near_zero(reduction.rest()), half - 0.5) * 2;
  return where(magnitude(x) < power_of_two(-format.mantissa_bits - 2), x, result);
}

UOp sinh(const UOp& x) {
  const UOp size = magnitude(x), square = x * x, half = half_exp(x);
  return flip_sign(where(size < 1, fma(size * square, sinh_tail(square), size), half - 0.25 / half), x);
}

UOp cosh(const UOp& x) {
  const UOp half = half_exp(x);
  return half + 0.25 / half;
}

UOp tanh(const UOp& x) {
  const Format format = format_of(x.dtype());
  const Reduction reduction(at_most(magnitude(x), (format.mantissa_bits + 5) * ln2.high / 2), -0.5, format.bias());
  const UOp r = reduction.rest(), square = r * r;
  const UOp t = fma(r * square, tanh_tail(square), r);
  // The addition formula gives (a + b t) / (b + a t). As a^2 is close to that, only their difference is divided, and
  // the rounding errors of the division shrink with it.
  const UOp a = 1 - reduction.power(), b = 1 + reduction.power(), estimate = a * a;
  const UOp difference = fma(fma(-estimate, a, b), t, fma(-estimate, b, a));
  return flip_sign(estimate + difference / fma(a, t, b), x);
}

UOp erf(const UOp& x) {
  // 1 - e^-y, computed as expm1 is, keeps its relative accuracy near zero: one polynomial serves the whole range.
  const UOp clamped = at_most(magnitude(x), x.dtype() == f32 ? 4 : 6);
  const Reduction reduction(fma(-clamped, erf_exponent(clamped), -clamped), 1, format_of(x.dtype()).bias());
  const UOp power = reduction.power();
  return flip_sign(fma(-power, expm1_near_zero(reduction.rest()), 1 - power), x);
}

UOp erfc(const UOp& x) {
  // e^(-x^2) / (1 + 2x) is right at 0, and within a factor of 1.3 from there to infinity.
  const UOp size = at_most(magnitude(x), x.dtype() == f32 ? 10.5 : 27.5), one = constant(x.dtype(), 1);
  const UOp t = 2 * size / (size + 3);
  const Pair factor = divide(exact_sum(one, t * erfc_correction(t - 1)), exact_sum_in_any_order(one, 2 * size));
  const UOp bell = exp(exact_product(-size, size)), tail = fma(bell, factor.high, bell * factor.low);
  return where(x < 0, 2 - tail, tail);
}

}  // namespace mind::uop::math
