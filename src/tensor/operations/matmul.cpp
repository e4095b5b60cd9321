#include "mind/products.h"
#include "tensor/check.h"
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

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  const UOp left = autocast(graph_of(a)), right = autocast(graph_of(b));
  const auto shapes = [&] { return support::text("{} @ {}", shape_text(left), shape_text(right)); };
  if (left.rank() == 0 || right.rank() == 0) fail<ShapeError>("matmul: a scalar has no axes, in {}; use *", shapes());
  require_same_dtype("matmul", left, right);
  if (left.dtype() == bool_) throw DTypeError("matmul: is not defined for bools; convert with cast()");

  const DType wide = widened(left.dtype());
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
  const UOp product = columns.rank() == 2
                          ? contract(reshape(rows, {product_of(shape) * rows.shape().end()[-2], depth}), columns)
                          : contract(with_batch(rows, shape), with_batch(columns, shape));
  if (left.rank() > 1) shape.push_back(left.shape().end()[-2]);
  if (right.rank() > 1) shape.push_back(right.shape().back());
  return result("matmul", cast(reshape(product, shape), left.dtype()));
}

}  // namespace mind
