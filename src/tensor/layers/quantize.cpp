#include "mind/quantize.h"

#include "tensor/check.h"
#include "tensor/operations/reduction.h"
#include "tensor/promotion.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

constexpr int word_bits = 32;

void check_bits(const char* operation, int bits) {
  if (bits != 8 && bits != 4) fail<DTypeError>("{}: a weight has 8 or 4 bits, not {}", operation, bits);
}

/// Each row of `x` so many times.
UOp repeated_rows(const UOp& x, int64_t times) {
  const UOp &rows = x.shape()[0], &columns = x.shape()[1];
  return broadcast(reshape(x, {rows, index(1), columns}), {rows, index(times), columns});
}

/// f32 [inputs, outputs].
UOp unpacked(const char* operation, const Quantized& weight) {
  check_bits(operation, weight.bits);
  const UOp words = graph_of(weight.values), scales = graph_of(weight.scales);
  if (words.dtype() != i32 || !is_float(scales.dtype())) {
    fail<DTypeError>("{}: quantised values must be i32 and scales floats, not {} and {}", operation,
                     name_of(words.dtype()), name_of(scales.dtype()));
  }
  const bool are_matrices = words.rank() == 2 && scales.rank() == 2 && words.shape()[1] == scales.shape()[1];
  const int64_t in_a_word = word_bits / weight.bits;
  const int64_t padded = are_matrices ? Access::dim(words.shape()[0]).value() * in_a_word : 0;
  const int64_t groups = are_matrices ? Access::dim(scales.shape()[0]).value() : 0;
  if (groups == 0 || padded % groups != 0 || weight.inputs > padded || weight.inputs <= padded - padded / groups) {
    fail<ShapeError>("{}: the values {} and the scales {} don't make a weight of {} inputs in {} bits", operation,
                     shape_text(words), shape_text(scales), weight.inputs, weight.bits);
  }
  const UOp fields = repeated_rows(words, in_a_word);
  const UOp unused_above = (word_bits - weight.bits) - positions(fields.shape(), 1, i32) * weight.bits;
  const UOps shape{index(padded), words.shape()[1]};
  const UOp integers = reshape((fields << unused_above) >> (word_bits - weight.bits), shape);
  const UOp steps = reshape(repeated_rows(cast(scales, f32), padded / groups), shape);
  return slice(cast(integers, f32) * steps, 0, index(0), index(weight.inputs));
}

}  // namespace

Quantized quantize(const Tensor& weight, const QuantizeOptions& options) {
  const UOp given = graph_of(weight.detach());
  const auto [bits, group_size] = options;
  check_bits("quantize", bits);
  require_float("quantize", given);
  if (given.rank() != 2 || equals(given.shape()[1], 0)) {
    fail<ShapeError>("quantize: needs a weight [outputs, inputs], not {}", shape_text(given));
  }
  if (group_size < 8 || group_size % 8 != 0 || group_size > 1 << 30) {
    fail<ShapeError>("quantize: the size of a group must be a multiple of 8, not {}", group_size);
  }
  const UOp groups = cut_into_blocks(cast(given, f32), 1, group_size, constant(f32, 0));
  const UOp &outputs = groups.shape()[0], &count = groups.shape()[1];

  // The weight of greatest magnitude takes the least integer, whatever its sign, so that no integer goes unused.
  const int least = -(1 << (bits - 1));
  const UOp high = reduce_over(Op::Max, groups, {2}), low = reduce_over(Op::Min, groups, {2});
  const UOp scales = where(high > -low, high, low) / least + 0, steps = broadcast(scales, groups.shape());
  const UOp integers = cast(minimum(unary(Op::Round, groups / steps), -least - 1), i32);  // 0 / 0 gives 0

  const int64_t in_a_word = word_bits / bits;
  const UOp fields = reshape(integers, {outputs, count * (group_size / in_a_word), index(in_a_word)});
  const UOp shifted = (fields & ((1 << bits) - 1)) << (positions(fields.shape(), 2, i32) * bits);
  const UOp words = reshape_axis(reduce_over(Op::Or, shifted, {2}), 2, {});
  return {result("quantize", transpose(words)), result("quantize", transpose(reshape_axis(scales, 2, {}))), bits,
          Access::dim(given.shape()[1]).value()};
}

Tensor dequantize(const Quantized& weight) { return result("dequantize", transpose(unpacked("dequantize", weight))); }

Tensor linear(const Tensor& x, const Quantized& weight, const Tensor& bias) {
  const UOp given = autocast(graph_of(x)), matrix = unpacked("linear", weight);
  const UOp &inputs = matrix.shape()[0], &outputs = matrix.shape()[1];
  require_float("linear", given);
  if (given.rank() == 0 || given.shape().back() != inputs) {
    fail<ShapeError>("linear: the last axis of {} must be the weight's {} inputs", shape_text(given), weight.inputs);
  }
  UOps shape(given.shape().begin(), given.shape().end() - 1);
  const DType wide = widened(given.dtype());
  UOp y = contract(reshape(cast(given, wide), {product_of(shape), inputs}), cast(matrix, wide));
  if (bias.defined()) {
    const UOp shift = graph_of(bias);
    if (shift.shape() != UOps{outputs}) {
      fail<ShapeError>("linear: the bias {} must have one element for each output of {}", shape_text(shift),
                       shape_text(transpose(matrix)));
    }
    y = y + broadcast(cast(shift, wide), y.shape());
  }
  shape.push_back(outputs);
  return result("linear", cast(reshape(y, shape), given.dtype()));
}

}  // namespace mind
