#include "tensor/cell.h"

#include "mind/error.h"
#include "support/format.h"
#include "tensor/thread_state.h"
#include "tensor/trace.h"
#include "uop/build.h"
#include "uop/rewrite.h"

namespace mind::detail {

using namespace uop;

std::unique_lock<std::mutex> lock_cells() {
  static support::ForkSafeMutex& mutex = *new support::ForkSafeMutex;
  return std::unique_lock<std::mutex>(mutex);
}

Label Cell::label() const {
  Label about = naming ? Label{"", naming->module, naming->name} : Label();
  if (!definition && !history) return about;
  about.operation = operation;
  if (scope) about.module = *scope, about.is_scoped = true;
  return about;
}

std::shared_ptr<Cell> new_cell(device::Device& device) {
  auto cell = std::make_shared<Cell>();
  cell->device = &device;
  return cell;
}

UOp value_of(std::shared_ptr<Cell> cell, DType dtype, const UOps& shape) {
  return make(Op::Value, dtype, {tuple(shape)}, Identity{std::move(cell)});
}

DType widest_float(device::Device& device) {
  const Target* target = accelerator_of(device);
  return target != nullptr && target->only_words ? f32 : f64;
}

std::shared_ptr<Cell> define(const char* operation, const UOp& definition, device::Device* fallback) {
  auto cell = std::make_shared<Cell>();
  bool needs_f64 = false;
  for (const UOp& node : topological_order(definition)) {
    needs_f64 |= node.dtype() == f64;
    if (node.is(Op::Symbol)) cell->trace = current_trace_id();
    if (!node.is(Op::Value)) continue;
    const Cell& source = cell_of(node);
    if (cell->device != nullptr && cell->device != source.device) {
      support::fail<DeviceError>("{}: tensors are on different devices, {} and {}; move one with to()", operation,
                                 cell->device->name(), source.device->name());
    }
    cell->device = source.device;
    cell->tracked |= source.tracked && is_float(definition.dtype());
    cell->follows_parameter |= source.follows_parameter || (source.tracked && !is_float(definition.dtype()));
    cell->trace = std::max(cell->trace, source.trace);
  }
  if (!thread_state().modes.grad) cell->tracked = cell->follows_parameter = false;
  if (cell->device == nullptr) cell->device = fallback != nullptr ? fallback : &current_context().default_device();
  if (needs_f64 && widest_float(*cell->device) != f64) {
    if (cell->device->is_host())
      support::fail<DTypeError>("{}: the target cannot compute with f64; use f32", operation);
    support::fail<DTypeError>("{}: {} cannot compute with f64; use f32, or move the tensor with to(\"cpu\")", operation,
                              cell->device->name());
  }
  cell->operation = operation;
  cell->scope = thread_state().scope;
  cell->definition = definition;
  return cell;
}

}  // namespace mind::detail
