// Linear layers, embeddings and dropout.
#include "mind/layers.h"

#include "tensor/composite.h"
#include "tensor/faults.h"
#include "tensor/layers/weights.h"
#include "tensor/operations/random.h"
#include "tensor/promotion.h"
#include "uop/loops.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

/// The last `shared` axes have one draw between them.
Tensor drop(const char* operation, const UOp& x, double p, int shared) {
  require_float(operation, x);
  if (!(p >= 0 && p <= 1)) fail<Error>("{}: the probability must be from 0 to 1, not {}", operation, p);
  device::Device& device = device_of(x);
  const DType wide = widened(x.dtype());
  const UOp kept = uniform({x.shape().begin(), x.shape().end() - shared}, f32, device) >= number(p, f32, device);
  const UOp scale = uop::where(kept, number(p < 1 ? 1 / (1 - p) : 0, wide, device), 0);
  return result(operation, cast(cast(x, wide) * spread_from(scale, 0, x.shape()), x.dtype()));
}

Tensor drop_channels(const char* operation, const Tensor& tensor, double p, int spatial) {
  const UOp x = graph_of(tensor);
  if (x.rank() != spatial + 1 && x.rank() != spatial + 2) {
    fail<ShapeError>("{}: needs channels and {} more axes, perhaps in a batch, not {}", operation, spatial,
                     shape_text(x));
  }
  return drop(operation, x, p, spatial);
}

}  // namespace

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const UOp input = autocast(graph_of(x)), matrix = autocast(graph_of(weight));
  if (input.rank() == 0 || matrix.rank() != 2 || input.shape().back() != matrix.shape()[1]) {
    const bool transposed = input.rank() > 0 && matrix.rank() == 2 && input.shape().back() == matrix.shape()[0];
    fail<ShapeError>("linear: needs [..., in] and a weight [out, in], not {} and {}{}", shape_text(input),
                     shape_text(matrix), transposed ? "; transpose the weight?" : "");
  }
  require_same_dtype("linear", input, matrix);
  if (input.dtype() == bool_) throw DTypeError("linear: is not defined for bools; convert with cast()");
  UOps shape(input.shape().begin(), input.shape().end() - 1);
  const UOp rows = reshape(input, {product_of(shape), matrix.shape()[1]});
  shape.push_back(matrix.shape()[0]);
  check_size("linear", shape);

  const DType wide = widened(input.dtype());
  UOp y = contract(cast(rows, wide), transpose(cast(matrix, wide)), input.dtype());
  UOp shift = optional_weight("linear", "the bias", bias, {shape.back()}, input);
  if (shift) {
    shift = autocast(shift);
    require_same_dtype("linear", input, shift);
    y = y + broadcast(cast(shift, wide), y.shape());
  }
  return result("linear", named("linear", reshape(cast(y, input.dtype()), shape), {input, matrix, shift}));
}

Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingOptions& options) {
  const UOp given = graph_of(indices), table = graph_of(weight);
  if (!is_integer(given.dtype())) {
    fail<DTypeError>("embedding: the indices come first and must be integers, not {}", name_of(given.dtype()));
  }
  if (table.rank() != 2) fail<ShapeError>("embedding: the weight must be [entries, width], not {}", shape_text(table));
  const UOp &entries = table.shape()[0], count = cast(entries, i64);
  if (equals(entries, 0) && !equals(elements_of(given), 0)) {
    fail<IndexError>("embedding: the weight {} is empty, so every index is out of range", shape_text(table));
  }
  UOps shape = given.shape();
  shape.push_back(table.shape()[1]);
  check_size("embedding", shape);

  const UOp places = reshape(as_indices(given), {elements_of(given)});
  UOp rows = gather_along(table, 0, places);
  if (const std::optional<int64_t> padding = options.padding_idx) {
    if (*padding < -entries.bounds().min || *padding >= entries.bounds().min) {
      fail<IndexError>("embedding: padding_idx {} is out of range for the weight {}", *padding, shape_text(table));
    }
    const UOp is_padding = equal(*padding < 0 ? places - count : places, number(*padding, i64, device_of(table)));
    rows = uop::where(spread_from(is_padding, 0, rows.shape()), make(Op::Detach, {rows}), rows);
  }
  rows = named("take", reshape(rows, shape), {table, as_indices(given)}, {0});
  Tensor found = result("embedding", rows);  // checks the devices before a fault can be reported
  report_unless_in_range("embedding", (places < 0) | (places >= count), entries, device_of(table));
  return found;
}

Tensor dropout(const Tensor& x, double p) { return drop("dropout", graph_of(x), p, 0); }
Tensor dropout1d(const Tensor& x, double p) { return drop_channels("dropout1d", x, p, 1); }
Tensor dropout2d(const Tensor& x, double p) { return drop_channels("dropout2d", x, p, 2); }
Tensor dropout3d(const Tensor& x, double p) { return drop_channels("dropout3d", x, p, 3); }

}  // namespace mind
