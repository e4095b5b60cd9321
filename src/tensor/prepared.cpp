#include "tensor/prepared.h"

#include <algorithm>

#include "mind/model.h"
#include "tensor/check.h"
#include "tensor/faults.h"
#include "tensor/realize.h"
#include "tensor/replay.h"
#include "uop/evaluate.h"
#include "uop/loops.h"

namespace mind {
namespace detail {
namespace {

/// Of a GPU's widest loads.
constexpr size_t device_alignment = 16;

device::Device& device_to_prepare_for(const Recording& recording) {
  if (!recording.plan) throw TraceError("prepare: the function returns no tensor, and assigns none");
  for (const Recording::Output& output : recording.outputs) {
    if (output.target && output.target->kind == Origin::argument) {
      fail<TraceError>("prepare: the function assigns its argument {}; return the new value, or capture the tensor",
                       output.target->position);
    }
  }
  return *recording.device;
}

bool overlap(const exec::Storage& a, const exec::Storage& b) {
  return std::max(a.address(), b.address()) < std::min(a.address() + a.bytes(), b.address() + b.bytes());
}

}  // namespace

Prepared::Prepared(Definition definition, std::vector<Tensor> examples, std::vector<int64_t> symbols)
    : definition_(std::move(definition)),
      device_(device_to_prepare_for(recording_)),
      examples_(std::move(examples)),
      channel_(device_.open_channel()),
      runner_(recording_.plan->make_runner(context_, device_, *channel_)),
      given_{std::vector<exec::Arguments::Input>(recording_.inputs.size()), {}, std::move(symbols)} {
  for (const uop::Variable& variable : definition_.variables) {
    if (given_.symbols[variable.slot] < variable.min)
      fail<ShapeError>("prepare: dynamic extent '{}' is 0 in the examples", variable.name);
  }
  for (size_t i = 0; i < examples_.size(); ++i)
    arguments_.push_back(make_port(examples_[i].dtype(), definition_.argument_shapes[i]));
  for (const Recording::Output& output : recording_.outputs) {
    if (!output.target)
      outputs_.push_back(results_.emplace_back(make_port(output.dtype, output.shape.sources())).storage);
  }
  make_carries();
  warm_up();
  for (Tensor& example : examples_) example = zeros({0}).to(Access::device(device_));
  load_captures();
  if (device_.is_host()) errand_.emplace([this] { run(); });
}

Prepared::~Prepared() {
  cancel();
  try {
    channel_->wait_for_mark();       // the allocator knows nothing of a stream that is the host's
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the device is lost, and its work with it
  }
}

Prepared::Port Prepared::make_port(DType dtype, const UOps& shape) const {
  return {dtype, shape, uop::product_of(shape),
          std::make_shared<exec::Storage>(device_, 0, exec::Storage::Loan{0, nullptr, false})};
}

/// A state that can't be changed in place has two copies, which take turns.
void Prepared::make_carries() {
  for (size_t output = results_.size(); output < recording_.outputs.size(); ++output) {
    const Recording::Output& about = recording_.outputs[output];
    const size_t bytes = bytes_of(make_port(about.dtype, about.shape.sources()));
    const size_t input = std::ranges::find(recording_.inputs, *about.target) - recording_.inputs.begin();
    Carry& carry = carries_.emplace_back(Carry{output, {}, *about.target});
    outputs_.push_back(context_.allocate(device_, bytes));
    if (input < recording_.inputs.size()) carry.input = input;
    latest(carry) =
        runner_->donor(output) == static_cast<int>(input) ? outputs_[output] : context_.allocate(device_, bytes);
    if (carry.target.kind == Origin::fault_flag) flag_ = carry.input;
  }
  if (flag_) zero_ = cell_of(fault_flag(device_).clear).storage;
}

void Prepared::take_captures() {
  exec::Arguments now;
  gather_inputs(recording_, examples_, now, definition_.context);
  given_.numbers = std::move(now.numbers);
  for (size_t input = 0; input < now.inputs.size(); ++input) {
    const Origin origin = recording_.inputs[input];
    const exec::StoragePtr& storage = input == flag_ ? zero_ : now.inputs[input].storage;
    exec::StoragePtr& own = given_.inputs[input].storage;
    if (std::ranges::count(carries_, input, &Carry::input) > 0) {
      device_.copy(own->address(), storage->address(), own->bytes());
    } else {
      own = origin.kind == Origin::argument ? arguments_[origin.position].storage : storage;
    }
  }
  device_.synchronize();
  runner_->refresh();
  has_assigned_ = false;
}

void Prepared::warm_up() {
  realize(examples_);
  std::vector<exec::StoragePtr> room;
  for (const Port& result : results_) room.push_back(context_.allocate(device_, bytes_of(result)));
  for (const Tensor& example : examples_) room.push_back(cell_of(graph_of(example)).storage);
  for (size_t i = 0; i < room.size(); ++i) {
    const Port& each = i < results_.size() ? results_[i] : arguments_[i - results_.size()];
    each.storage->point_at(room[i]->address(), bytes_of(each));
  }
  take_captures();
  for (int i = 0; i < runs_to_warm_up(device_); ++i) runner_->run(given_, outputs_, context_.stop());
  runner_->freeze();
  channel_->synchronize();
}

const Prepared::Port& Prepared::port(const std::vector<Port>& ports, const char* kind, size_t position) {
  if (position >= ports.size()) fail<IndexError>("PreparedCall: there is no {} {} of {}", kind, position, ports.size());
  return ports[position];
}

size_t Prepared::bytes_of(const Port& port) const {
  return exec::bytes_of(uop::evaluate(port.elements, given_.symbols), port.dtype);
}

template <class Void>
void Prepared::attach(const std::vector<Port>& ports, const char* kind, std::span<const Buffer<Void>> buffers) const {
  if (buffers.size() != ports.size())
    fail<Error>("PreparedCall: there are {} buffers for {} {}s", buffers.size(), ports.size(), kind);
  for (size_t i = 0; i < ports.size(); ++i) {
    const DType dtype = ports[i].dtype;
    const auto address = reinterpret_cast<device::Address>(buffers[i].data);
    const size_t bytes = bytes_of(ports[i]), alignment = device_.is_host() ? uop::size_of(dtype) : device_alignment;
    if (buffers[i].dtype.value_or(dtype) != dtype) {
      fail<DTypeError>("PreparedCall: {} {} is {}, but its buffer holds {}", kind, i, uop::name_of(dtype),
                       uop::name_of(*buffers[i].dtype));
    }
    if (buffers[i].bytes < bytes || (buffers[i].bytes > bytes && !ports[i].elements.contains(uop::Op::Symbol))) {
      fail<ShapeError>("PreparedCall: {} {} takes {} bytes, but its buffer has {}", kind, i, bytes, buffers[i].bytes);
    }
    if (bytes > 0 && (address == 0 || address % alignment != 0)) {
      fail<Error>("PreparedCall: the buffer of {} {} is null, or not aligned to {} bytes", kind, i, alignment);
    }
    ports[i].storage->point_at(address, bytes);
  }
}

void Prepared::require_apart() const {
  for (size_t output = 0; output < results_.size(); ++output) {
    const exec::Storage& written = *outputs_[output];
    const auto is_hit = [&](const Port& other) {
      return other.storage.get() != &written && overlap(written, *other.storage);
    };
    if (std::ranges::any_of(arguments_, is_hit) || std::ranges::any_of(results_, is_hit)) {
      fail<Error>("PreparedCall: the buffer of output {} overlaps another", output);
    }
  }
}

void Prepared::start(std::span<const InputBuffer> inputs, std::span<const OutputBuffer> outputs, bool in_background) {
  finish_on_the_host();
  attach(arguments_, "input", inputs);
  attach(results_, "output", outputs);
  require_apart();
  const exec::Draw draw = context_.reserve_draws(recording_.draws);
  for (size_t i = 0; i < recording_.numbers.size(); ++i) {
    if (recording_.numbers[i].kind == Origin::seed) given_.numbers[i] = draw.seed;
    if (recording_.numbers[i].kind == Origin::draw) given_.numbers[i] = draw.number;
  }
  stop_ = context_.stop(&cancellations_);
  errand_&& in_background ? errand_->start() : run();
}

void Prepared::run() {
  try {
    runner_->run(given_, outputs_, stop_);
  } catch (...) {
    channel_->synchronize();  // the caller may free the buffers
    throw;
  }
  channel_->mark();
  has_assigned_ = true;
  for (Carry& carry : carries_) latest(carry).swap(outputs_[carry.output]);
}

/// A GPU has taken what it needs of a call by the time that `start` returns.
void Prepared::finish_on_the_host() {
  if (errand_) errand_->wait();
}

void Prepared::wait() {
  finish_on_the_host();
  channel_->wait_for_mark();
  if (!flag_) return;
  const device::Address flag = given_.inputs[*flag_].storage->address();
  const uint64_t code = channel_->read(flag, sizeof code);
  if (code == 0) return;
  channel_->copy(flag, zero_->address(), sizeof code);
  channel_->synchronize();
  throw_fault(static_cast<int64_t>(code));
}

void Prepared::use_stream(void* stream) {
  wait();
  channel_->use_stream(stream);
}

void Prepared::set_extent(std::string_view name, int64_t extent) {
  const auto variable = std::ranges::find(definition_.variables, name, &uop::Variable::name);
  if (variable == definition_.variables.end()) fail<Error>("set_extent: no dynamic extent is named '{}'", name);
  if (extent < variable->min || extent > variable->max) {
    fail<ShapeError>("set_extent: '{}' is {}, outside its bounds {} to {}", name, extent, variable->min, variable->max);
  }
  finish_on_the_host();
  given_.symbols[variable->slot] = extent;
}

Shape Prepared::output_shape(size_t output) const {
  std::vector<int64_t> extents;
  for (const UOp& extent : port(results_, "output", output).shape)
    extents.push_back(uop::evaluate(extent, given_.symbols));
  return extents;
}

void Prepared::load_captures() {
  require_outside_jit("load_captures");
  wait();
  if (!has_same_captures(recording_))
    throw TraceError("load_captures: a captured tensor has been converted, moved, frozen or thawed; prepare again");
  take_captures();
}

void Prepared::store_captures() {
  require_outside_jit("store_captures");
  wait();
  if (!has_same_captures(recording_))
    throw TraceError("store_captures: a captured tensor has been converted, moved, frozen or thawed");
  Changes changes;
  for (Carry& carry : carries_) {
    if (!has_assigned_ || carry.target.kind == Origin::fault_flag) continue;
    const Recording::Output& output = recording_.outputs[carry.output];
    const exec::Storage& kept = *latest(carry);
    const UOp value = value_of(new_cell(device_), output.dtype, output.shape.sources());
    cell_of(value).storage = context_.allocate(device_, kept.bytes());
    device_.copy(cell_of(value).storage->address(), kept.address(), kept.bytes());
    changes.push_back({recording_.tensors[carry.target.position], value});
  }
  device_.synchronize();
  const auto lock = lock_cells();
  for (const auto& [state, value] : changes) replace_value(*state, value);
}

}  // namespace detail

using detail::Buffers;

PreparedCall::PreparedCall(std::unique_ptr<detail::Prepared> state) : state_(std::move(state)) {}
PreparedCall::PreparedCall(PreparedCall&& other) noexcept = default;
PreparedCall& PreparedCall::operator=(PreparedCall&& other) noexcept = default;
PreparedCall::~PreparedCall() = default;

detail::Prepared& PreparedCall::state() const {
  if (!state_) throw Error("the PreparedCall was moved from");
  return *state_;
}

void PreparedCall::operator()(Buffers<InputBuffer> inputs, Buffers<OutputBuffer> outputs) {
  state().start(inputs, outputs, false);
  wait();
}

void PreparedCall::start(Buffers<InputBuffer> inputs, Buffers<OutputBuffer> outputs) {
  state().start(inputs, outputs, true);
}
bool PreparedCall::is_done() { return state().is_done(); }
void PreparedCall::wait() { state().wait(); }

void PreparedCall::cancel() noexcept {
  if (state_) state_->cancel();
}

void PreparedCall::use_stream(void* stream) { state().use_stream(stream); }
void PreparedCall::set_extent(std::string_view name, int64_t extent) { state().set_extent(name, extent); }
size_t PreparedCall::input_bytes(size_t input) const { return state().input_bytes(input); }
size_t PreparedCall::output_bytes(size_t output) const { return state().output_bytes(output); }
Shape PreparedCall::output_shape(size_t output) const { return state().output_shape(output); }
void PreparedCall::load_captures() { state().load_captures(); }
void PreparedCall::store_captures() { state().store_captures(); }

}  // namespace mind
