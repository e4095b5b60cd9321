// The handle itself.
#include "support/float_scope.h"
#include "tensor/check.h"
#include "tensor/history.h"
#include "tensor/realize.h"
#include "tensor/thread_state.h"
#include "tensor/trace.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/rewrite.h"
#include "uop/tensors.h"

namespace mind {
namespace detail {

const std::shared_ptr<TensorState>& Access::state(const Tensor& tensor) {
  if (!tensor.state_) throw Error("the Tensor is undefined: it was default-constructed or moved from");
  return tensor.state_;
}

Tensor Access::tensor(std::shared_ptr<TensorState> state) {
  Tensor tensor;
  tensor.state_ = std::move(state);
  return tensor;
}

UOp graph_of(const Tensor& tensor) {
  Trace* trace = thread_state().trace;
  const TensorState& state = trace != nullptr ? *trace->local(tensor) : *Access::state(tensor);
  const auto lock = lock_cells();
  const uint64_t belongs_to = cell_of(state.value).trace;
  if (belongs_to != 0 && (trace == nullptr || belongs_to != trace->id())) throw_escaped();
  return state.value;
}

Tensor hold(UOp value) {
  return Access::tensor(std::make_shared<TensorState>(TensorState{std::move(value), current_trace_id()}));
}

Tensor result(const char* operation, const UOp& definition, device::Device* fallback) {
  check_size(operation, definition.shape());
  return hold(value_of(define(operation, definition, fallback), definition.dtype(), definition.shape()));
}

UOp distinct(const UOp& scalar) { return uop::make(uop::Op::Mark, {scalar}, uop::Serial{uop::Object().serial}); }

UOp number(Scalar value, DType dtype, device::Device& device) {
  const support::StrictFloatScope strict;
  if (current_trace_id() != 0) return distinct(uop::constant(dtype, value));
  auto cell = new_cell(device);
  cell->number = uop::to_bits(value, dtype);
  return value_of(std::move(cell), dtype, {});
}

namespace {

/// The same graph on another device, if it needs no data from this one, nor a type that the other lacks. Else null.
UOp relocated(const UOp& value, device::Device& device) {
  bool needs_data = false;
  const auto lock = lock_cells();
  const UOp moved = uop::rewrite(value, [&](const UOp& node) {
    needs_data |= node.dtype() == f64 && widest_float(device) != f64;
    if (!node.is(uop::Op::Value) || needs_data || cell_of(node).device == &device) return UOp();
    const Cell& cell = cell_of(node);
    if (cell.number && cell.trace == 0) return number(uop::to_scalar(*cell.number, node.dtype()), node.dtype(), device);
    needs_data = !cell.definition || cell.parameter;
    return needs_data ? UOp() : cell.definition;
  });
  return needs_data ? UOp() : moved;
}

}  // namespace
}  // namespace detail

using namespace detail;

Shape Tensor::shape() const {
  const UOp value = graph_of(*this);
  std::vector<Dim> dims;
  for (const UOp& extent : value.shape()) dims.push_back(Access::dim(extent));
  return dims;
}

Dim Tensor::size(int axis) const {
  const UOp value = graph_of(*this);
  if (value.rank() == 0) fail<ShapeError>("size: there is no axis {} in []", axis);
  return Access::dim(value.shape()[checked_axis("size", value, axis)]);
}

int Tensor::rank() const { return graph_of(*this).rank(); }
int64_t Tensor::numel() const { return Access::dim(uop::elements_of(graph_of(*this))).value(); }
DType Tensor::dtype() const { return graph_of(*this).dtype(); }
Device Tensor::device() const { return Access::device(device_of(graph_of(*this))); }

Tensor Tensor::cast(DType dtype) const {
  check_dtype("cast", dtype);
  return result("cast", uop::cast(graph_of(*this), dtype));
}

Tensor Tensor::clone() const { return result("clone", graph_of(*this)); }

Tensor Tensor::detach() const {
  Tensor copy = clone();
  Cell& cell = cell_of(graph_of(copy));
  cell.tracked = cell.follows_parameter = false;
  return copy;
}

Tensor Tensor::to(Device device) const {
  const UOp value = graph_of(*this);
  device::Device& target = Access::opened(device);
  if (&device_of(value) == &target) return clone();
  if (const UOp moved = relocated(value, target)) return result("to", moved, &target);
  if (cell_of(value).trace != 0) throw TraceError("to: a traced function runs on one device; move tensors outside it");
  const UOp copy = transfer(value, target);
  if (cell_of(value).tracked && is_grad_enabled()) {
    const auto lock = lock_cells();
    record_transfer(value, copy);
  }
  return hold(copy);
}

}  // namespace mind
