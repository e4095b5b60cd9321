#include "mind/elementwise.h"
#include "mind/products.h"
#include "tensor/check.h"
#include "tensor/composite.h"
#include "tensor/promotion.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/print.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

UOps batch_of(const UOp& x) { return {x.shape().begin(), x.shape().end() - std::min(x.rank(), 2)}; }

UOps common_batch(const UOp& left, const UOp& right) {
  try {
    return broadcast_shape("matmul", batch_of(left), batch_of(right));
  } catch (const ShapeError& error) {
    fail<ShapeError>("{}, in the batches of {} @ {}", error.what(), shape_text(left), shape_text(right));
  }
}

UOp with_batch(const UOp& matrices, UOps batch) {
  batch.insert(batch.end(), matrices.shape().end() - 2, matrices.shape().end());
  return broadcast(matrices, batch);
}

/// Widened, of operands whose values `factors` can hold.
UOp multiplied(const UOp& left, const UOp& right, DType factors) {
  const auto shapes = [&] { return support::text("{} @ {}", shape_text(left), shape_text(right)); };
  if (left.rank() == 0 || right.rank() == 0) fail<ShapeError>("matmul: a scalar has no axes, in {}; use *", shapes());
  const DType wide = widened(factors);
  const UOp rows = cast(left.rank() == 1 ? reshape(left, {index(1), left.shape()[0]}) : left, wide);
  const UOp columns = cast(right.rank() == 1 ? reshape(right, {right.shape()[0], index(1)}) : right, wide);
  const UOp &depth = rows.shape().back(), &other_depth = columns.shape().end()[-2];
  if (depth != other_depth) {
    fail<ShapeError>("matmul: inner dimensions differ, {} != {}, in {}{}", to_string(depth), to_string(other_depth),
                     shapes(),
                     right.rank() > 1 && depth == right.shape().back() ? "; transpose the second operand?" : "");
  }
  UOps shape = common_batch(left, right);
  UOps whole = shape;
  whole.insert(whole.end(), {rows.shape().end()[-2], columns.shape().back()});
  check_size("matmul", whole);
  // Against one matrix, a batch is just more rows. Its gradient is then one product, not a sum of many.
  const UOp product = columns.rank() == 2 ? contract(reshape(rows, {product_of(shape) * rows.shape().end()[-2], depth}),
                                                     columns, factors)
                                          : contract(with_batch(rows, shape), with_batch(columns, shape), factors);
  if (left.rank() > 1) shape.push_back(left.shape().end()[-2]);
  if (right.rank() > 1) shape.push_back(right.shape().back());
  return named("matmul", reshape(product, shape), {rows, columns});
}

/// `axis` is the one of the product along which the scale may vary.
void check_scale(const Operand& scale, const UOp& product, int axis) {
  if (!Access::tensor(scale).defined()) return;
  const UOp given = graph_of(Access::tensor(scale));
  UOps each{index(1), index(1)};
  each[axis] = product.shape()[axis];
  require_float("scaled_matmul", given);
  if (given.dtype() == f64) throw DTypeError("scaled_matmul: a scale cannot be f64; convert with cast()");
  if (given.shape() == each || (given.rank() <= 2 && equals(elements_of(given), 1))) return;
  fail<ShapeError>("scaled_matmul: a scale must have one element or the shape [{}, {}], not {}", to_string(each[0]),
                   to_string(each[1]), shape_text(given));
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  const UOp left = autocast(graph_of(a)), right = autocast(graph_of(b));
  require_same_dtype("matmul", left, right);
  if (left.dtype() == bool_) throw DTypeError("matmul: is not defined for bools; convert with cast()");
  return result("matmul", cast(multiplied(left, right, left.dtype()), left.dtype()));
}

Tensor scaled_matmul(const Tensor& a, const Tensor& b, const Operand& a_scale, const Operand& b_scale, DType result) {
  const UOp left = graph_of(a), right = graph_of(b);
  if (left.rank() != 2 || right.rank() != 2) {
    fail<ShapeError>("scaled_matmul: needs two matrices, not {} and {}", shape_text(left), shape_text(right));
  }
  if (!is_small_float(left.dtype()) || !is_small_float(right.dtype()) || !is_float(result)) {
    fail<DTypeError>("scaled_matmul: needs 8- or 16-bit floats and gives floats, not {} and {} to {}",
                     name_of(left.dtype()), name_of(right.dtype()), name_of(result));
  }
  const auto [narrower, wider] = std::minmax({left.dtype(), right.dtype()});
  const DType factors = narrower == wider ? wider : narrower == f16 ? f32 : std::max(wider, f16);
  const UOp product = multiplied(left, right, factors);
  check_scale(a_scale, product, 0);
  check_scale(b_scale, product, 1);
  return (detail::result("scaled_matmul", product) * a_scale * b_scale).cast(result);
}

}  // namespace mind
