#include "mind/sort.h"

#include <limits>

#include "tensor/check.h"
#include "tensor/operations/movement.h"
#include "tensor/operations/ordering.h"
#include "tensor/operations/reduction.h"
#include "tensor/promotion.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/print.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

UOp as_matrix(const UOp& x) {
  return reshape(x, {product_of({x.shape().begin(), x.shape().end() - 1}), x.shape().back()});
}

/// A tensor as a matrix whose rows run along one of its axes. A scalar is a row of one.
class Rows {
 public:
  Rows(const char* operation, const Tensor& tensor, int axis)
      : operation_(operation), input_(graph_of(tensor)), axis_(checked_axis(operation, input_, axis)) {
    const UOp lined_up = input_.rank() == 0 ? reshape(input_, {index(1)}) : move_axis(input_, axis_, input_.rank() - 1);
    others_.assign(lined_up.shape().begin(), lined_up.shape().end() - 1);
    matrix_ = as_matrix(lined_up);
  }

  const UOp& matrix() const { return matrix_; }
  const UOp& length() const { return matrix_.shape()[1]; }

  UOp checked_count(const Dim& k, int least) const {
    UOp count = Access::extent(k);
    const UOp near = clamped(count, most_elements + 1);
    if (!proves_less(index(least - 1), near) || !proves_less(near - 1, length())) {
      fail<ShapeError>("{}: k must be from {} to {} for axis {} of {}, not {}", operation_, least, to_string(length()),
                       axis_, shape_text(input_), to_string(count));
    }
    return count;
  }

  UOp order(const UOp& count, bool descending) const {
    const UOp keys = sort_keys(matrix_);
    return order_of(descending ? ~keys : keys, count, device_of(input_));
  }

  /// A column of the positions of the `k`th least.
  UOp position_of(const UOp& k) const { return slice(order(k, false), 1, k - 1, index(1)); }

  /// The elements at these positions of each row, and the positions, with the axis back in its place.
  Sorted selected(const UOp& positions, bool keepdim = true) const {
    const Tensor kept = result(operation_, positions, &device_of(input_));
    const auto restored = [&](const UOp& rows) {
      if (!keepdim || (input_.rank() == 0 && equals(rows.shape()[1], 1))) return reshape(rows, others_);
      return move_axis(reshape_axis(rows, 0, others_), static_cast<int>(others_.size()), axis_);
    };
    return {result(operation_, restored(pick(matrix_, graph_of(kept)))), result(operation_, restored(graph_of(kept)))};
  }

 private:
  const char* operation_;
  UOp input_;
  int axis_;
  UOps others_;
  UOp matrix_;
};

}  // namespace

Sorted sort(const Tensor& x, int axis, const SortOptions& options) {
  const Rows rows("sort", x, axis);
  return rows.selected(rows.order(rows.length(), options.descending));
}

Tensor argsort(const Tensor& x, int axis, const SortOptions& options) {
  const Rows rows("argsort", x, axis);
  return rows.selected(rows.order(rows.length(), options.descending)).indices;
}

Sorted topk(const Tensor& x, const Dim& k, int axis, const TopkOptions& options) {
  const Rows rows("topk", x, axis);
  return rows.selected(rows.order(rows.checked_count(k, 0), options.largest));
}

Sorted kthvalue(const Tensor& x, const Dim& k, int axis, bool keepdim) {
  const Rows rows("kthvalue", x, axis);
  return rows.selected(rows.position_of(rows.checked_count(k, 1)), keepdim);
}

Sorted median(const Tensor& x, int axis, bool keepdim) {
  const Rows rows("median", x, axis);
  if (equals(rows.length(), 0)) fail<ShapeError>("median: an empty axis of {} has none", shape_text(graph_of(x)));
  const UOp middle = rows.position_of(simplify(ceil_div(rows.length(), 2)));
  if (!is_float(x.dtype())) return rows.selected(middle, keepdim);
  const UOps greatest = select_extreme(Op::Max, rows.matrix());
  const UOp any_nan = reshape(is_nan(greatest[0]), middle.shape());
  return rows.selected(uop::where(any_nan, reshape(cast(greatest[1], i64), middle.shape()), middle), keepdim);
}

Tensor median(const Tensor& x) {
  const UOp input = graph_of(x);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (!is_float(input.dtype())) return median(x.flatten(), 0).values;
  if (equals(elements_of(input), 0)) {
    return result("median", constant(input.dtype(), std::numeric_limits<double>::quiet_NaN()), &device_of(input));
  }
  // As the greatest of the elements that equal it, it shares its gradient among them.
  const UOp ties = equal(input, graph_of(median(x.flatten(), 0).values)) | is_nan(input);
  return result("median", reduce_all(Op::Max, uop::where(ties, input, -infinity)));
}

Tensor searchsorted(const Tensor& sorted, const Tensor& values, const SearchOptions& options) {
  const UOp table = graph_of(sorted), wanted = graph_of(values);
  const int last = real_axis("searchsorted", table, -1);
  const bool fits = table.rank() == wanted.rank() &&
                    std::equal(table.shape().begin(), table.shape().end() - 1, wanted.shape().begin());
  if (last > 0 && !fits) {
    fail<ShapeError>("searchsorted: {} must be a vector, or agree with the values {} on every axis but the last",
                     shape_text(table), shape_text(wanted));
  }
  const DType dtype = promote("searchsorted", table.dtype(), wanted.dtype());
  const UOp keys = sort_keys(cast(last == 0 ? reshape(wanted, {elements_of(wanted)}) : wanted, dtype));
  const UOp& length = table.shape()[last];
  const UOp before =
      bisect(filled(keys.shape(), i64, 0), cast(length, i64), length.bounds().max, [&](const UOp& count) {
        const UOp key = sort_keys(cast(pick(table, count - 1), dtype));
        return options.right ? key <= keys : key < keys;
      });
  return result("searchsorted", reshape(before, wanted.shape()), &device_of(wanted));
}

}  // namespace mind
