// Inverse sine, cosine and tangent. Each is a small angle, added to or taken from a number of quarter turns.
#include "uop/math/functions.h"

namespace mind::uop::math {
namespace {

/// (asin s - s) / s^3 in s^2, for |s| <= 1/2.
constexpr Polynomial asin_tail{{0.166667521, 0.07495334, 0.0454645492, 0.0242115986, 0.0421087146},
                               {0.16666666666665433, 0.0750000000032883, 0.044642856836047275, 0.030381958797878136,
                                0.022371766438304318, 0.017359576505477373, 0.013886506972986382, 0.012160885731621687,
                                0.006563739590418124, 0.01943131839174411, -0.01607383790383481, 0.031810453403294824}};

/// (atan t - t) / t^3 in t^2, for |t| <= 1.
constexpr Polynomial atan_tail{
    {-0.333332926, 0.199983597, -0.142622903, 0.109422199, -0.0837495103, 0.057478942, -0.030709004, 0.0106667401,
     -0.00173897319},
    {-0.3333333333333302,    0.19999999999944268,  -0.14285714282181675,    0.11111110995908832,
     -0.09090906812665642,   0.07692277677819165,  -0.06666386806559987,    0.058804272191223445,
     -0.052530783065543436,  0.047208494315127504, -0.04215367849911121,    0.03656514353516968,
     -0.02978335206593911,   0.021838074673802617, -0.013763346705652345,   0.007099985521128468,
     -0.0028355190990207095, 0.000813964717957847, -0.00014841831625624026, 1.2851805242397334e-05}};

constexpr Precise quarter_turn{1.5707963267948966, 6.123233995736766e-17};

/// quarters * pi/2 + factor * angle. The factor is a power of two or the negative of one.
UOp turned(const UOp& quarters, const UOp& factor, const Pair& angle) {
  const Pair unit = quarter_turn.as(quarters.dtype());
  const auto [high, low] = exact_sum(quarters * unit.high, factor * angle.high);
  return high + fma(factor, angle.low, fma(quarters, unit.low, low));
}

/// asin |x| where that is `small`, and else acos |x| / 2.
struct Arc {
  UOp small;
  Pair angle;
};

Arc arc_of(const UOp& x) {
  const UOp size = magnitude(x), small = size <= 0.5;
  const UOp square = where(small, x * x, (1 - size) * 0.5), sine = where(small, size, unary(Op::Sqrt, square));
  return {small, {sine, sine * square * asin_tail(square)}};
}

UOp either(const UOp& condition, double then, double otherwise, DType dtype) {
  return where(condition, constant(dtype, then), otherwise);
}

}  // namespace

UOp asin(const UOp& x) {
  const auto [small, angle] = arc_of(x);
  return flip_sign(turned(either(small, 0, 1, x.dtype()), either(small, 1, -2, x.dtype()), angle), x);
}

UOp acos(const UOp& x) {
  const auto [small, angle] = arc_of(x);
  return turned(where(small, 1, either(x < 0, 2, 0, x.dtype())), flip_sign(either(small, -1, 2, x.dtype()), x), angle);
}

UOp atan2(const UOp& y, const UOp& x) {
  const DType dtype = x.dtype();
  const UOp rise = magnitude(y), run = magnitude(x), steep = rise > run, behind = signed_bits(x) < 0;
  // Two zeros lie along the axis, and two infinities along the diagonal.
  const UOp t = where(equal(rise, run), cast(rise > 0, dtype), where(steep, run, rise) / where(steep, rise, run));
  const UOp quarters = where(steep, 1, either(behind, 2, 0, dtype)), square = t * t;
  return flip_sign(turned(quarters, flip_sign(either(steep, -1, 1, dtype), x), {t, t * square * atan_tail(square)}), y);
}

}  // namespace mind::uop::math
