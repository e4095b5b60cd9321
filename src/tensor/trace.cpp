#include "tensor/trace.h"

#include <algorithm>

#include "tensor/faults.h"
#include "tensor/history.h"
#include "tensor/snapshot.h"
#include "tensor/thread_state.h"
#include "uop/build.h"
#include "uop/rewrite.h"

namespace mind::detail {
namespace {

using namespace uop;

UOp value_now(const TensorState& state) {
  const auto lock = lock_cells();
  return state.value;
}

/// A number is on no device in particular, so it goes where the tensors are.
device::Device& device_for_numbers(const std::vector<Tensor>& arguments) {
  for (const Tensor& argument : arguments) {
    const UOp value = value_now(*Access::state(argument));
    if (!cell_of(value).number) return device_of(value);
  }
  return current_context().default_device();
}

/// The inputs that the function brings along and leaves as they are.
std::vector<int> weights_of(const Recording& recording) {
  std::vector<bool> assigned(recording.inputs.size());
  for (const Recording::Output& output : recording.outputs) {
    if (output.old_input) assigned[*output.old_input] = true;
  }
  std::vector<int> weights;
  for (int input = 0; input < std::ssize(assigned); ++input) {
    const Origin::Kind kind = recording.inputs[input].kind;
    if (!assigned[input] && (kind == Origin::capture || kind == Origin::constant)) weights.push_back(input);
  }
  return weights;
}

}  // namespace

uint64_t current_trace_id() { return thread_state().trace != nullptr ? thread_state().trace->id() : 0; }

const Target* accelerator_of(device::Device& device) {
  const Trace* trace = thread_state().trace;
  if (trace != nullptr && trace->target() != nullptr) return trace->target();
  return device.is_host() ? nullptr : &current_context().backend(device)->target();
}

void throw_escaped() {
  throw TraceError(
      "this tensor escaped from a traced function, where `=` only rebinds a handle; return it, or "
      "change a captured tensor with assign()");
}

Trace::Trace(const Target* target) : id_(Cell().serial), target_(target) { thread_state().trace = this; }
Trace::~Trace() { thread_state().trace = nullptr; }

UOp Trace::placeholder(DType dtype, const UOps& shape, device::Device& device, Origin origin, bool is_number) {
  auto cell = new_cell(device);
  cell->trace = id_;
  if (is_number) cell->number = 0;
  UOp value = value_of(std::move(cell), dtype, shape);
  origins_.emplace(value, origin);
  return value;
}

std::shared_ptr<TensorState> Trace::stand_in(const std::shared_ptr<TensorState>& real, const UOps& shape, Origin origin,
                                             device::Device* number_device) {
  const UOp value = value_now(*real);
  const Cell& cell = cell_of(value);
  const bool is_number = number_device != nullptr && cell.number;
  const UOp stands = placeholder(value.dtype(), shape, is_number ? *number_device : *cell.device, origin, is_number);
  cell_of(stands).parameter = cell.parameter;
  cell_of(stands).tracked = cell.is_trainable();
  if (const auto lock = lock_cells(); origin.kind == Origin::capture || cell.parameter)
    cell_of(stands).naming = cell.naming;
  if (origin.kind == Origin::capture) {
    recording_.captures.push_back({origin.position, value.dtype(), cell.device, cell.is_trainable()});
  }
  return stand_ins_.emplace_back(StandIn{real, std::make_shared<TensorState>(TensorState{stands, id_}), stands, origin})
      .local;
}

std::shared_ptr<TensorState> Trace::local(const Tensor& tensor) {
  const std::shared_ptr<TensorState>& real = Access::state(tensor);
  // One that escaped from another trace is refused by whoever looks at its value.
  if (real->trace == id_ || cell_of(value_now(*real)).trace != 0) return real;
  std::shared_ptr<TensorState>& known = captured_[real.get()];
  if (known) return known;
  for (size_t argument = 0; argument < arguments_.size(); ++argument) {
    if (stand_ins_[arguments_[argument]].real != real) continue;
    recording_.also_captured[argument] = real;
    known = stand_ins_[arguments_[argument]].local;
  }
  if (known) return known;
  const bool is_flag = is_fault_flag(*real);
  if (!is_flag) recording_.tensors.push_back(real);
  const Origin origin = is_flag ? Origin{Origin::fault_flag} : Origin{Origin::capture, recording_.tensors.size() - 1};
  return known = stand_in(real, value_now(*real).shape(), origin, nullptr);
}

void Trace::check_captured_history(const UOp& graph, const UOps& targets) const {
  const auto lock = lock_cells();
  for (const StandIn& capture : stand_ins_) {
    const Cell& cell = cell_of(capture.real->value);
    if (capture.origin.kind != Origin::capture || !cell.tracked || cell.parameter) continue;
    const auto is_behind = [&](const StandIn& other) {
      return std::ranges::count(targets, other.placeholder) > 0 && derives_from(capture.real->value, other.real->value);
    };
    if (std::ranges::any_of(stand_ins_, is_behind) &&
        std::ranges::count(topological_order(graph), capture.placeholder) > 0) {
      throw TraceError(
          "grad: a captured tensor was computed from a parameter outside the traced function, where no gradient "
          "reaches; compute it inside, or capture its detach()");
    }
  }
}

std::pair<UOp, UOp> Trace::next_draw(device::Device& device) {
  return {placeholder(u64, {}, device, {Origin::seed}, true),
          placeholder(u64, {}, device, {Origin::draw}, true) + recording_.draws++};
}

Recording Trace::record(Flat arguments, const std::vector<UOps>& shapes, const UOps& dims,
                        const std::function<Flat(Flat)>& body) {
  device::Device& number_device = device_for_numbers(arguments.tensors);
  recording_.also_captured.resize(arguments.tensors.size());
  for (size_t i = 0; i < arguments.tensors.size(); ++i) {
    const std::shared_ptr<TensorState> real = Access::state(arguments.tensors[i]);
    arguments_.push_back(std::ranges::find(stand_ins_, real, &StandIn::real) - stand_ins_.begin());
    if (arguments_[i] == stand_ins_.size()) stand_in(real, shapes[i], {Origin::argument, i}, &number_device);
    arguments.tensors[i] = Access::tensor(stand_ins_[arguments_[i]].local);
  }
  std::ranges::transform(dims, arguments.dims.begin(), Access::dim);
  const Flat returned = body(std::move(arguments));

  UOps outputs;
  recording_.result_words = returned.words;
  for (const Dim& dim : returned.dims) recording_.result_dims.push_back(Access::extent(dim));
  for (const Tensor& result : returned.tensors) {
    outputs.push_back(graph_of(result));
    recording_.outputs.push_back({outputs.back().dtype(), outputs.back()[0]});
  }
  for (const auto& [real, local, placeholder, origin] : stand_ins_) {
    if (local->value == placeholder) continue;
    outputs.push_back(local->value);
    recording_.outputs.push_back({placeholder.dtype(), placeholder[0], origin});
  }
  if (!outputs.empty()) describe(std::move(outputs));
  for (const auto& tensor : recording_.tensors) recording_.is_captured.insert(tensor.get());
  return std::move(recording_);
}

Origin Trace::origin_of(const UOp& leaf) {
  if (const auto found = origins_.find(leaf); found != origins_.end()) return found->second;
  recording_.tensors.push_back(std::make_shared<TensorState>(TensorState{leaf}));
  return {Origin::constant, recording_.tensors.size() - 1};
}

void Trace::describe(UOps outputs) {
  recording_.device = &device_of(outputs[0]);
  if (std::ranges::any_of(outputs, [&](const UOp& output) { return &device_of(output) != recording_.device; })) {
    throw TraceError("jit: a traced function's results and assignments must all be on one device");
  }
  auto lock = lock_cells();
  const Snapshot snapshot(std::move(outputs), Snapshot::Starts::constant, current_context().is_watched());
  lock.unlock();
  for (const UOp& input : snapshot.inputs()) recording_.inputs.push_back(origin_of(input));
  for (const UOp& number : snapshot.numbers()) recording_.numbers.push_back(origin_of(number));

  exec::Request& request = recording_.request = snapshot.request();
  request.outputs.resize(recording_.outputs.size());
  for (size_t output = 0; output < recording_.outputs.size(); ++output) {
    const std::optional<Origin>& target = recording_.outputs[output].target;
    if (!target || target->kind == Origin::fault_flag) continue;
    const auto old = std::ranges::find(recording_.inputs, *target);
    if (old == recording_.inputs.end()) continue;
    recording_.outputs[output].old_input = old - recording_.inputs.begin();
    request.donations.push_back({static_cast<int>(old - recording_.inputs.begin()), static_cast<int>(output)});
  }
  request.weights = weights_of(recording_);
}

}  // namespace mind::detail
