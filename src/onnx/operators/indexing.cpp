// Operators whose positions come from tensors.
#include "mind/indexing.h"

#include <array>
#include <climits>

#include "mind/creation.h"
#include "mind/elementwise.h"
#include "mind/sort.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

/// One known position is a view.
Tensor gather_node(const Call& call) {
  const Tensor x = call[0];
  const int axis = call.axis(x.rank(), 0);
  const Known* known = call.value(1).known();
  return known != nullptr && known->is_scalar ? x.select(axis, known->items[0]) : take(x, call[1], axis);
}

/// From 0 up. One that is out of range is reported.
Tensor checked_positions(const Tensor& indices, const Dim& extent) { return take(arange(extent), indices); }

/// An input whose first axes are joined, and the positions along that one axis.
struct Rows {
  Tensor table, positions;
};

/// The last axis of the indices has a position along each axis that follows the `batches` that they share.
Rows rows_of(const Call& call, int64_t batches) {
  const Tensor x = call[0], indices = input_of_rank(call, 1, 1, INT_MAX);
  const int64_t depth = indices.size(-1).value();
  if (batches < 0 || batches >= indices.rank() || depth > x.rank() - batches) {
    throw ShapeError("its indices name more axes than its input has");
  }
  Tensor positions = zeros({}, i64);
  for (int axis = 0; axis < batches + depth; ++axis) {
    if (axis < batches && x.size(axis) != indices.size(axis)) throw ShapeError("its inputs differ in their batches");
    const Tensor own = axis < batches ? along(arange(x.size(axis)), axis, indices.rank() - 1)
                                      : checked_positions(indices.select(-1, axis - batches), x.size(axis));
    positions = positions * x.size(axis) + own;
  }
  const Shape shape = indices.shape();
  return {x.unsqueeze(0).flatten(0, static_cast<int>(batches + depth)),
          positions.expand(std::vector(shape.begin(), shape.end() - 1))};
}

Tensor gather_rows_node(const Call& call) {
  const auto [table, positions] = rows_of(call, call.integer("batch_dims", 0));
  return take(table, positions);
}

/// The updates are sorted by position, and those of one position are combined by doubling. The last has them all.
Tensor scatter_combined(const Tensor& x, int axis, const Tensor& indices, const Tensor& updates,
                        Tensor (*combine)(const Operand&, const Operand&)) {
  const auto [positions, order] = sort(checked_positions(indices, x.size(axis)), axis);
  const Tensor own = arange(indices.size(axis));
  Tensor totals = gather(updates, axis, order);
  for (int64_t step = 1; step < indices.size(axis).max(); step *= 2) {
    const Tensor earlier = maximum(own - step, 0);
    const Tensor joins = along(own >= step, axis, x.rank()) & (take(positions, earlier, axis) == positions);
    totals = where(joins, combine(take(totals, earlier, axis), totals), totals);
  }
  // `scatter` passes a gradient to the updates that it overwrites too.
  const Tensor is_last = pad_axis(positions, axis, 0, 1, -1).narrow(axis, 1, own.size(0)) != positions;
  return scatter(x, axis, positions, where(is_last, combine(gather(x, axis, positions), totals), zeros({}, x.dtype())));
}

Tensor scattered(const Call& call, const Tensor& x, int axis, const Tensor& indices, const Tensor& updates) {
  const std::string reduction = one_of(call, "reduction", {"none", "add", "mul", "max", "min"});
  if (indices.shape() != updates.shape()) throw ShapeError("its indices and its updates differ in shape");
  if (reduction == "none") return scatter(x, axis, indices, updates);
  if (reduction == "add") return scatter_add(x, axis, indices, updates);
  if (reduction == "mul") return scatter_combined(x, axis, indices, updates, mind::operator*);
  return scatter_combined(x, axis, indices, updates, reduction == "max" ? maximum : minimum);
}

Tensor scatter_node(const Call& call) {
  return scattered(call, call[0], call.axis(call[0].rank(), 0), call[1], call[2]);
}

Tensor scatter_rows_node(const Call& call) {
  const auto [table, positions] = rows_of(call, 0);
  const Dim width = elements_between(table.shape(), 1, table.rank());
  const Tensor indices = positions.flatten().unsqueeze(1).expand({-1, width});
  const Tensor updates = call[2].reshape(indices.shape());
  return scattered(call, table.reshape({table.size(0), width}), 0, indices, updates).reshape(call[0].shape());
}

Tensor cache_update_node(const Call& call) {
  const Tensor cache = call[0], update = input_of_rank(call, 1, cache.rank());
  const int axis = call.axis(cache.rank(), -2);
  Tensor positions = along(arange(update.size(axis)), axis, cache.rank());
  if (call.has(2)) positions += along(call[2], 0, cache.rank());
  if (one_of(call, "mode", {"linear", "circular"}) == "circular") positions %= cache.size(axis);
  return scatter(cache, axis, positions.expand(update.shape()), update);
}

/// An index that is out of range marks nothing.
Tensor one_hot_node(const Call& call) {
  const Tensor values = call[2].reshape({2}), given = call[0].cast(i64);
  const int axis = call.axis(given.rank() + 1, -1);
  const Dim depth = call.read_dims(1).at(0);
  const Tensor indices = where(given < 0, given + depth, given).unsqueeze(axis);
  return where(indices == along(arange(depth), axis, indices.rank()), values[1], values[0]);
}

Tensor reverse_sequence_node(const Call& call) {
  const Tensor x = call[0];
  const int time = call.checked_axis(call.integer("time_axis", 0), x.rank());
  const Tensor lengths = along(call[1], call.checked_axis(call.integer("batch_axis", 1), x.rank()), x.rank());
  const Tensor steps = along(arange(x.size(time)), time, x.rank());
  return gather(x, time, where(steps < lengths, lengths - 1 - steps, steps).expand(x.shape()));
}

constexpr auto indexing_table = std::to_array<Operator>({
    {"Gather", gather_node},
    {"GatherElements", [](const Call& call) { return gather(call[0], call.axis(call[0].rank(), 0), call[1]); }},
    {"GatherND", gather_rows_node},
    {"OneHot", one_hot_node},
    {"ReverseSequence", reverse_sequence_node},
    {"Scatter", scatter_node},
    {"ScatterElements", scatter_node},
    {"ScatterND", scatter_rows_node},
    {"TensorScatter", cache_update_node},
});

}  // namespace

Operators indexing_operators() { return indexing_table; }

}  // namespace mind::onnx
