#include "tensor/realize.h"

#include <algorithm>

#include "support/float_scope.h"
#include "tensor/check.h"
#include "tensor/faults.h"
#include "tensor/history.h"
#include "tensor/snapshot.h"
#include "tensor/thread_state.h"
#include "tensor/trace.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/tensors.h"

namespace mind {
namespace detail {
namespace {

using namespace uop;

size_t bytes_in(const UOp& value) { return exec::bytes_of(elements_of(value).bounds().max, value.dtype()); }

void run_plan(UOps values, device::Device& device) {
  exec::Context& context = current_context();
  auto lock = lock_cells();
  const Snapshot snapshot(std::move(values), Snapshot::Starts::variable, context.is_watched());
  lock.unlock();

  if (std::ranges::count(snapshot.arguments().inputs, nullptr, &exec::Arguments::Input::storage) > 0) {
    throw Error("custom_grad: what depends on the gradient that `backward` is given has no value, and cannot be read");
  }
  const support::Digest key = snapshot.key(device);
  std::shared_ptr<const exec::Plan> plan = context.plans().find(key);
  if (!plan) context.plans().insert(key, plan = exec::make_plan(snapshot.request(), device, context));
  std::vector<exec::StoragePtr> results = plan->run(context, snapshot.arguments());

  lock.lock();
  record_histories(snapshot.outputs());
  for (size_t i = 0; i < results.size(); ++i) {
    Cell& cell = cell_of(snapshot.outputs()[i]);
    if (!cell.storage) cell.storage = std::move(results[i]);  // another thread may have been first
    cell.definition = {};
  }
}

void compute_only(const UOps& values) {
  std::vector<std::pair<device::Device*, UOps>> by_device;
  UOpSet seen;
  for (const UOp& value : values) {
    const auto lock = lock_cells();
    Cell& cell = cell_of(value);
    if (cell.storage || cell.live || !seen.insert(value).second) continue;
    if (cell.number) {
      cell.storage = cell_of(upload(&*cell.number, value.dtype(), {}, *cell.device)).storage;
      continue;
    }
    auto group = std::ranges::find(by_device, cell.device, &std::pair<device::Device*, UOps>::first);
    if (group == by_device.end()) group = by_device.insert(group, {cell.device, {}});
    group->second.push_back(value);
  }
  for (auto& [device, group] : by_device) run_plan(std::move(group), *device);
}

/// Notes the thread's assignments while it lives, and then undoes those that were not committed.
class Journal {
 public:
  explicit Journal(bool rehearsing)
      : outer_(std::exchange(thread_.journal, &entries_)),
        was_rehearsing_(std::exchange(thread_.rehearsing, rehearsing)) {}
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  ~Journal() {
    thread_.journal = outer_;
    thread_.rehearsing = was_rehearsing_;
    const auto lock = lock_cells();
    for (; !entries_.empty(); entries_.pop_back()) reinstate(entries_.back().state->value = entries_.back().value);
  }

  void commit() {
    if (outer_ != nullptr) outer_->insert(outer_->end(), entries_.begin(), entries_.end());
    entries_.clear();
  }

  Changes outcome() const {
    Changes changes;
    std::unordered_set<const TensorState*> seen;
    const auto lock = lock_cells();
    for (const auto& [state, old] : entries_) {
      if (seen.insert(state.get()).second) changes.push_back({state, state->value});
    }
    return changes;
  }

 private:
  ThreadState& thread_ = thread_state();
  Changes entries_;
  Changes* outer_;
  bool was_rehearsing_;
};

/// Empties the list first: what fails to compute stays lazy, and must not fail every later computation too.
UOps take_values(std::vector<std::weak_ptr<TensorState>>& waiting) {
  UOps values;
  for (const auto& weak : std::exchange(waiting, {})) {
    const auto state = weak.lock();
    const auto lock = lock_cells();
    if (state) values.push_back(state->value);
  }
  return values;
}

/// Under a limit, an assignment may be beyond it for good, and the tensor would never have a value again.
void note_undoable(const std::shared_ptr<TensorState>& state, const std::shared_ptr<Cell>& after,
                   const exec::Context& context) {
  const uint64_t limit = context.account()->limit;
  if ((limit == 0 && context.config().timeout_ms == 0) || is_fault_flag(*state)) return;
  const std::shared_ptr<Object>& before = state->value.as<Identity>().object;
  const bool is_small = limit == 0 || bytes_in(state->value) <= limit / 8;
  thread_state().undoable.push_back({state, before, after, is_small ? before : nullptr});
}

/// All or none.
void undo(const std::vector<PendingAssignment>& assignments) {
  std::vector<std::shared_ptr<Object>> old_cells;
  for (const PendingAssignment& assignment : assignments) {
    if (!old_cells.emplace_back(assignment.before.lock())) return;
  }
  const auto lock = lock_cells();
  for (size_t i = assignments.size(); i-- > 0;) {
    const std::shared_ptr<TensorState> state = assignments[i].state.lock();
    if (!state || state->value.as<Identity>().object != assignments[i].after.lock()) continue;
    reinstate(state->value = make(Op::Value, state->value.type(), state->value.sources(), Identity{old_cells[i]}));
  }
}

/// After a LimitError, for which something else that was computed with them may be to blame.
void compute_or_undo(const UOps& assigned, const UOps& others, const std::vector<PendingAssignment>& undoable) {
  const auto is_assigned = [&](const UOp& value) { return std::ranges::count(assigned, value) > 0; };
  try {
    if (!std::ranges::all_of(others, is_assigned)) return compute_only(assigned);
  } catch (const LimitError&) {  // NOLINT(bugprone-empty-catch): the caller throws the first one
  }
  undo(undoable);
}

}  // namespace

void compute(UOps values) {
  ThreadState& thread = thread_state();
  compute_only(take_values(thread.new_parameters));
  const std::vector<PendingAssignment> undoable = std::exchange(thread.undoable, {});
  const UOps assigned = take_values(thread.assigned);
  values.insert(values.end(), assigned.begin(), assigned.end());
  try {
    compute_only(values);
  } catch (const LimitError&) {
    if (!undoable.empty() && thread.journal == nullptr) compute_or_undo(assigned, values, undoable);
    throw;
  }
}

void compute_alone(const UOps& values, std::shared_ptr<exec::Context> context) {
  compute_only(take_values(thread_state().new_parameters));
  const Runtime::Scope scope = Access::enter(std::move(context));
  compute_only(values);
}

UOp present(const UOp& value) {
  return cell_of(value).live ? value_of(define("from_blob", value), value.dtype(), value.shape()) : value;
}

size_t prepare_download(const UOp& value) {
  const Cell& cell = cell_of(value);
  if (cell.trace != 0) {
    throw TraceError(
        "a value that depends on a traced function's arguments, captures or random draws cannot be read "
        "while tracing, since replay would not see it change; return it instead, or select with where()");
  }
  compute(cell.number ? UOps() : UOps{value});
  return bytes_in(value);
}

void download(const UOp& value, void* destination) {
  if (cell_of(value).live) return download(present(value), destination);
  const size_t bytes = prepare_download(value);
  const Cell& cell = cell_of(value);
  if (cell.number) {
    uop::write_element(destination, value.dtype(), 0, *cell.number);
  } else if (bytes > 0) {
    cell.storage->download(destination, bytes);
  }
  throw_faults();
}

UOp upload(const void* data, DType dtype, const UOps& shape, device::Device& device) {
  UOp value = value_of(new_cell(device), dtype, shape);
  exec::StoragePtr& storage = cell_of(value).storage = current_context().allocate(device, bytes_in(value));
  if (bytes_in(value) > 0) device.upload(storage->address(), data, bytes_in(value));
  return value;
}

UOp transfer(const UOp& value, device::Device& target) {
  const UOp source = present(value);
  const size_t bytes = prepare_download(source);
  const Cell& cell = cell_of(source);
  if (cell.number || !cell.device->is_host()) {
    std::vector<std::byte> staged(bytes);
    download(source, staged.data());
    return upload(staged.data(), value.dtype(), value.shape(), target);
  }
  throw_faults(cell.device);
  return upload(reinterpret_cast<const void*>(cell.storage->address()), value.dtype(), value.shape(), target);
}

UOp successor_of(const TensorState& state, std::shared_ptr<Cell> cell) {
  return make(Op::Value, state.value.type(), state.value.sources(), Identity{std::move(cell)});
}

void replace_value(TensorState& state, UOp value) noexcept {
  Cell &old = cell_of(state.value), &cell = cell_of(value);
  cell.naming = old.naming;
  cell.parameter = old.parameter;
  cell.tracked = old.is_trainable();
  cell.follows_parameter = false;
  if (old.parameter) {
    cell.tensor = old.tensor;
    supersede(old);
  }
  state.value = std::move(value);
}

void rebind(const Tensor& tensor, const UOp& definition) {
  ThreadState& thread = thread_state();
  const std::shared_ptr<TensorState> state =
      thread.trace != nullptr ? thread.trace->local(tensor) : Access::state(tensor);
  std::shared_ptr<Cell> cell = define("assign", definition, &device_of(graph_of(tensor)));
  const exec::Context& context = current_context();
  const auto lock = lock_cells();
  if (thread.journal != nullptr) thread.journal->push_back({state, state->value});
  if (thread.journal == nullptr && thread.trace == nullptr) note_undoable(state, cell, context);
  if (thread.trace == nullptr && !thread.rehearsing) thread.assigned.push_back(state);
  replace_value(*state, successor_of(*state, std::move(cell)));
}

Changes rehearse(const std::function<void()>& work) {
  Journal journal(true);
  work();
  return journal.outcome();
}

void all_or_nothing(const std::function<void()>& work) {
  Journal journal(thread_state().rehearsing);
  work();
  journal.commit();
}

}  // namespace detail

using namespace detail;

void Tensor::assign(const Tensor& value) const& {
  const UOp old = graph_of(*this), wanted = graph_of(value);
  if (old.shape() != wanted.shape()) {
    fail<ShapeError>("assign: shapes differ, {} != {}", shape_text(old), shape_text(wanted));
  }
  require_same_dtype("assign", old, wanted);
  if (&device_of(old) != &device_of(wanted)) {
    fail<DeviceError>("assign: devices differ, {} != {}; move the value with to()", device().name(),
                      value.device().name());
  }
  if (state_->trace != 0 && state_->trace != current_trace_id()) {
    throw TraceError(
        "assign: a traced function made this tensor, so its replays keep the first value; make it outside");
  }
  // A second assignment starts a new step. Computing the last one now keeps the graph from growing with each.
  const auto is_this = [&](const std::weak_ptr<TensorState>& waiting) { return waiting.lock() == state_; };
  if (current_trace_id() == 0 && !thread_state().rehearsing && std::ranges::any_of(thread_state().assigned, is_this))
    compute({});
  rebind(*this, unless_faulted(wanted, old));
}

const Tensor& Tensor::named() const {
  if (state_.use_count() == 1) {
    throw Error(
        "assign: nothing else names this tensor, so assigning it could have no effect; a slice is a value, "
        "not an alias: use assign_slice on the whole");
  }
  return *this;
}

Tensor Tensor::realize() const {
  mind::realize({*this});
  return *this;
}

void realize(const std::vector<Tensor>& tensors) {
  UOps values;
  for (const Tensor& tensor : tensors) values.push_back(graph_of(tensor));
  if (current_trace_id() == 0) compute(std::move(values));
}

bool is_ready(const Tensor& tensor) {
  const UOp value = graph_of(tensor);
  auto lock = lock_cells();
  const Cell& cell = cell_of(value);
  const exec::StoragePtr storage = cell.storage;
  lock.unlock();
  return storage ? storage->is_complete() : cell.live || (cell.number && cell.trace == 0);
}

void synchronize() {
  if (current_trace_id() != 0) return;
  compute({});
  exec::synchronize_devices();
  throw_faults();
}

size_t Tensor::readable_size() const {
  prepare_download(graph_of(*this));
  return static_cast<size_t>(numel());
}

void Tensor::read(DType dtype, void* destination, bool single) const {
  const UOp value = graph_of(*this);
  const int64_t size = numel();
  if (single && size != 1) fail<ShapeError>("item: {} has {} elements, not one", shape_text(value), size);
  if (value.dtype() == dtype) return download(value, destination);
  std::vector<std::byte> raw(prepare_download(value));
  download(value, raw.data());
  const support::StrictFloatScope strict;
  uop::Evaluator convert({uop::cast(uop::operand(value.dtype(), 0), dtype)});
  for (int64_t i = 0; i < size; ++i) {
    uop::write_element(destination, dtype, i, convert(std::array{uop::read_element(raw.data(), value.dtype(), i)})[0]);
  }
}

}  // namespace mind
