// Quantised operators. Products are exact, in i32.
#include <array>

#include "mind/elementwise.h"
#include "mind/movement.h"
#include "mind/products.h"
#include "mind/reductions.h"
#include "onnx/operators/common.h"
#include "onnx/operators/convolution.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

bool is_one_number(const Tensor& x) { return elements_between(x.shape(), 0, x.rank()) == 1; }

/// A scale or a zero point, for all of the first input, for each position along an axis, or for each block along it.
Tensor for_each_element(const Call& call, int input) {
  const Tensor x = call[0], given = call[input];
  if (is_one_number(given)) return given.reshape({});
  const int axis = call.axis(x.rank(), 1);
  if (call.integer("block_size", 0) == 0) return along(given, axis, x.rank()).expand(x.shape());
  const Tensor blocks = repeat_interleave(given, size_attribute(call, "block_size"), axis);
  return blocks.narrow(axis, 0, x.size(axis)).expand(x.shape());
}

/// In the type of the zero point. A cast to integers saturates.
Tensor quantized(const Call& call, const Tensor& scaled, const Tensor& zero) {
  const Tensor wide = as_wide_float(scaled);
  return converted(call, is_real(zero) ? wide : round(wide) + zero.cast(f32), zero.dtype());
}

Tensor quantize_node(const Call& call) {
  const Tensor scale = for_each_element(call, 1);
  const DType precision = call.dtype("precision", call.opset() >= 23 && is_real(scale) ? scale.dtype() : f32);
  const Tensor scaled = call[0].cast(precision) / scale.cast(precision);
  const Tensor zero = call.has(2) ? for_each_element(call, 2) : zeros({}, call.dtype("output_dtype", u8));
  return quantized(call, scaled, zero);
}

Tensor dequantize_node(const Call& call) {
  const Tensor x = call[0], scale = for_each_element(call, 1);
  const DType exact = is_real(x) ? f32 : i32;
  const Tensor centred = call.has(2) ? x.cast(exact) - for_each_element(call, 2).cast(exact) : x;
  return (centred.cast(f32) * scale.cast(f32)).cast(call.dtype("output_dtype", scale.dtype()));
}

Outputs dynamic_quantize_node(const Call& call) {
  const Tensor x = call[0], least = minimum(min(x), 0), range = maximum(max(x), 0) - least;
  const Tensor scale = where(range == 0, 1, range / 255), zero = round(-least / scale).cast(u8);
  return {quantized(call, x / scale, zero), scale, zero};
}

/// A scale or a zero point of an operand with so many axes. A vector runs along `axis`.
Tensor parameter_along(const Tensor& given, int axis, int rank) {
  return is_one_number(given) ? given.reshape({}) : given.rank() == 1 ? along(given, axis, rank) : given;
}

/// An operand less its zero point, which may vary along `axis`.
Tensor without_zero(const Call& call, int input, int zero, int axis) {
  Tensor x = call[input], exact = x.cast(is_real(x) ? f32 : i32);
  if (!call.has(zero)) return exact;
  const Tensor point = parameter_along(call[zero], axis < 0 ? axis + x.rank() : axis, x.rank());
  return exact - point.cast(exact.dtype()).expand(x.shape());
}

/// Inputs 6 and 7 are the result's scale and zero point.
Tensor requantized(const Call& call, const Tensor& sums, const Tensor& first_scale, const Tensor& second_scale) {
  const Tensor scaled =
      sums.cast(f32) * (first_scale.cast(f32) * second_scale.cast(f32) / call[6].reshape({}).cast(f32));
  return quantized(call, scaled, call[7].reshape({}));
}

Tensor integer_product_node(const Call& call) {
  return matmul(without_zero(call, 0, 2, -2), without_zero(call, 1, 3, -1));
}

Tensor quantized_product_node(const Call& call) {
  const Tensor sums = matmul(without_zero(call, 0, 2, -2), without_zero(call, 3, 5, -1));
  return requantized(call, sums, parameter_along(call[1], 0, 2), parameter_along(call[4], 0, 1));
}

Tensor integer_convolution_node(const Call& call) {
  return convolved(call, without_zero(call, 0, 2, 1), without_zero(call, 1, 3, 0), {});
}

Tensor quantized_convolution_node(const Call& call) {
  const Tensor sums = convolved(call, without_zero(call, 0, 2, 1), without_zero(call, 3, 5, 0), call.optional(8));
  return requantized(call, sums, call[1].reshape({}), parameter_along(call[4], 1, sums.rank()));
}

constexpr auto quantization_table = std::to_array<Operator>({
    {"ConvInteger", integer_convolution_node},
    {"DequantizeLinear", dequantize_node},
    {"DynamicQuantizeLinear", dynamic_quantize_node},
    {"MatMulInteger", integer_product_node},
    {"QLinearConv", quantized_convolution_node},
    {"QLinearMatMul", quantized_product_node},
    {"QuantizeLinear", quantize_node},
});

}  // namespace

Operators quantization_operators() { return quantization_table; }

}  // namespace mind::onnx
