// Operators whose positions come from tensors.
#include "mind/indexing.h"

#include <array>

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

constexpr auto indexing_table = std::to_array<Operator>({
    {"Gather", gather_node},
});

}  // namespace

Operators indexing_operators() { return indexing_table; }

}  // namespace mind::onnx
