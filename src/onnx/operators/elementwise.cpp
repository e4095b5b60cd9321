// Functions of each element.
#include "mind/elementwise.h"

#include <array>
#include <functional>

#include "mind/activations.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

/// Combines any number of inputs, from the left.
template <auto function>
Tensor folded(const Call& call) {
  Tensor result = call[0];
  for (int input = 1; input < call.input_count(); ++input) result = function(result, call[input]);
  return result;
}

template <auto function>
Tensor of_two(const Call& call) {
  const Tensor a = call[0], b = call[1];
  if (a.dtype() != b.dtype()) throw DTypeError("its inputs differ in type");
  return function(a, b);
}

/// Integers round towards zero.
Tensor divided(const Tensor& a, const Tensor& b) { return is_real(a) ? a / b : floor_div(a - fmod(a, b), b); }

Tensor power_node(const Call& call) {
  const Tensor base = call[0], exponent = call[1];
  const std::optional<double> number = exponent.rank() <= base.rank() ? call.value(1).number() : std::nullopt;
  if (number && is_real(base)) return pow(base, *number);
  if (!is_real(base) && is_real(exponent))
    return pow(base.cast(base.device().widest_float()), exponent).cast(base.dtype());
  return pow(base, exponent.cast(base.dtype()));
}

Tensor clip_node(const Call& call) {
  Tensor x = call[0];
  if (call.has_attribute("min")) x = clamp_min(x, call.real("min"));
  if (call.has_attribute("max")) x = clamp_max(x, call.real("max"));
  if (call.has(1)) x = clamp_min(x, call[1].reshape({}));
  return call.has(2) ? clamp_max(x, call[2].reshape({})) : x;
}

Tensor is_infinite_node(const Call& call) {
  const Tensor x = call[0];
  return isinf(x) & where(signbit(x), call.flag("detect_negative", true), call.flag("detect_positive", true));
}

Tensor shift_node(const Call& call) {
  return call.text("direction") == "LEFT" ? bitwise_left_shift(call[0], call[1])
                                          : bitwise_right_shift(call[0], call[1]);
}

Tensor selu_node(const Call& call) {
  return call.real("gamma", 1.05070102214813232421875) * elu(call[0], call.real("alpha", 1.67326319217681884765625));
}

/// Before opset 7, a list of slopes is for the channels.
Tensor slope_node(const Call& call) {
  const Tensor x = call[0], slope = call[1];
  return call.opset() < 7 && slope.rank() == 1 ? prelu(x, slope) : where(x < 0, x * slope, x);
}

Tensor shrink_node(const Call& call) {
  const Tensor x = call[0];
  const double limit = call.real("lambd", 0.5), bias = call.real("bias", 0);
  return where(x < -limit, x + bias, where(x > limit, x - bias, 0)).cast(x.dtype());
}

Tensor sign_node(const Tensor& x) { return is_real(x) ? where(isnan(x), x, sign(x)) : sign(x); }

constexpr auto elementwise_table = std::to_array<Operator>({
    {"Abs", mind::abs},
    {"Acos", mind::acos},
    {"Acosh", mind::acosh},
    {"Add", of_two<std::plus{}>},
    {"And", of_two<std::bit_and{}>},
    {"Asin", mind::asin},
    {"Asinh", mind::asinh},
    {"Atan", mind::atan},
    {"Atanh", mind::atanh},
    {"BitCast", [](const Call& call) { return call[0].bitcast(call.dtype("to")); }},
    {"BitShift", shift_node},
    {"BitwiseAnd", of_two<std::bit_and{}>},
    {"BitwiseNot", [](const Tensor& x) { return ~x; }},
    {"BitwiseOr", of_two<std::bit_or{}>},
    {"BitwiseXor", of_two<std::bit_xor{}>},
    {"Cast", [](const Call& call) { return converted(call, call[0], call.dtype("to")); }},
    {"CastLike", [](const Call& call) { return converted(call, call[0], call[1].dtype()); }},
    {"Ceil", mind::ceil},
    {"Celu", [](const Call& call) { return celu(call[0], call.real("alpha", 1)); }},
    {"Clip", clip_node},
    {"Cos", mind::cos},
    {"Cosh", mind::cosh},
    {"Div", of_two<divided>},
    {"Elu", [](const Call& call) { return elu(call[0], call.real("alpha", 1)); }},
    {"Equal", of_two<std::equal_to{}>},
    {"Erf", [](const Tensor& x) { return erf(x).cast(x.dtype()); }},
    {"Exp", mind::exp},
    {"Floor", mind::floor},
    {"Gelu",
     [](const Call& call) { return call.text("approximate", "") == "tanh" ? gelu_tanh(call[0]) : gelu(call[0]); }},
    {"Greater", of_two<std::greater{}>},
    {"GreaterOrEqual", of_two<std::greater_equal{}>},
    {"HardSigmoid",
     [](const Call& call) { return clamp(call[0] * call.real("alpha", 0.2) + call.real("beta", 0.5), 0, 1); }},
    {"HardSwish", hardswish},
    {"IsInf", is_infinite_node},
    {"IsNaN", mind::isnan},
    {"LeakyRelu", [](const Call& call) { return leaky_relu(call[0], call.real("alpha", 0.01)); }},
    {"Less", of_two<std::less{}>},
    {"LessOrEqual", of_two<std::less_equal{}>},
    {"Log", mind::log},
    {"Max", folded<maximum>},
    {"Mean", [](const Call& call) { return folded<std::plus{}>(call) / call.input_count(); }},
    {"Min", folded<minimum>},
    {"Mish", mish},
    {"Mod",
     [](const Call& call) { return call.flag("fmod") ? of_two<mind::fmod>(call) : of_two<std::modulus{}>(call); }},
    {"Mul", of_two<std::multiplies{}>},
    {"Neg", [](const Tensor& x) { return -x; }},
    {"Not", logical_not},
    {"Or", of_two<std::bit_or{}>},
    {"Pow", power_node},
    {"PRelu", slope_node},
    {"Reciprocal", reciprocal},
    {"Relu", relu},
    {"Round", mind::round},
    {"Selu", selu_node},
    {"Shrink", shrink_node},
    {"Sigmoid", sigmoid},
    {"Sign", sign_node},
    {"Sin", mind::sin},
    {"Sinh", mind::sinh},
    {"Softplus", [](const Tensor& x) { return softplus(x); }},
    {"Softsign", softsign},
    {"Sqrt", mind::sqrt},
    {"Sub", of_two<std::minus{}>},
    {"Sum", folded<std::plus{}>},
    {"Swish", [](const Call& call) { return call[0] * sigmoid(call[0] * call.real("alpha", 1)); }},
    {"Tan", mind::tan},
    {"Tanh", mind::tanh},
    {"ThresholdedRelu", [](const Call& call) { return where(call[0] > call.real("alpha", 1), call[0], 0); }},
    {"Where", [](const Call& call) { return where(call[0], call[1], call[2]); }},
    {"Xor", of_two<std::bit_xor{}>},
});

}  // namespace

Operators elementwise_operators() { return elementwise_table; }

}  // namespace mind::onnx
