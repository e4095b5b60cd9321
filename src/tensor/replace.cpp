// Loading and converting a model's tensors in place.
#include "mind/model.h"
#include "tensor/check.h"
#include "tensor/realize.h"
#include "tensor/thread_state.h"

namespace mind::detail {
namespace {

/// Without the parameter around a lazy value, so that it can be drawn on another device instead of being copied there.
Tensor contents(const Tensor& tensor) {
  const UOp value = graph_of(tensor);
  const auto lock = lock_cells();
  const Cell& cell = cell_of(value);
  return cell.parameter && cell.definition ? result("to", cell.definition, cell.device) : hold(value);
}

UOp converted(const Replacement& replacement) {
  Tensor tensor = contents(replacement.value);
  // On the side that can compute with it.
  if (tensor.dtype() == f64 && replacement.device.widest_float() != f64 && replacement.dtype != f64) {
    tensor = tensor.to("cpu").cast(replacement.dtype);
  }
  if (tensor.device() != replacement.device) tensor = tensor.to(replacement.device);
  if (tensor.dtype() != replacement.dtype) tensor = tensor.cast(replacement.dtype);
  return present(graph_of(tensor));
}

/// A new cell with the same contents, and the same memory if there is any.
std::shared_ptr<Cell> twin_of(const UOp& value) {
  std::shared_ptr<Cell> cell = new_cell(device_of(value));
  auto lock = lock_cells();
  const exec::StoragePtr storage = cell_of(value).storage;
  lock.unlock();
  if (storage) {
    cell->storage = current_context().settled(storage);
  } else {
    cell->definition = value;
  }
  return cell;
}

/// Keeps new parameters out of the computations that happen while it lives.
struct PostponedInitialisation {
  std::vector<std::weak_ptr<TensorState>> waiting = std::exchange(thread_state().new_parameters, {});
  ~PostponedInitialisation() { thread_state().new_parameters = std::move(waiting); }
};

}  // namespace

const void* address_of(const Tensor& tensor) { return Access::state(tensor).get(); }

void require_outside_jit(const char* operation) {
  if (current_trace_id() != 0) fail<TraceError>("{}: a replay would not repeat it; call it outside jit", operation);
}

void replace_values(const char* operation, const std::vector<Replacement>& replacements, bool lazily) {
  require_outside_jit(operation);
  PostponedInitialisation postponed;
  const NoGrad no_history;
  UOps values;
  for (const Replacement& replacement : replacements) {
    if (cell_of(graph_of(replacement.target)).parameter && !uop::is_float(replacement.dtype)) {
      fail<DTypeError>("{}: a parameter holds floats, not {}", operation, uop::name_of(replacement.dtype));
    }
    values.push_back(converted(replacement));
  }
  if (!lazily) compute(values);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = value_of(twin_of(values[i]), replacements[i].dtype, graph_of(replacements[i].target).shape());
    if (cell_of(values[i]).definition) postponed.waiting.push_back(Access::state(replacements[i].target));
  }
  const auto lock = lock_cells();
  for (size_t i = 0; i < values.size(); ++i) replace_value(*Access::state(replacements[i].target), values[i]);
}

}  // namespace mind::detail
