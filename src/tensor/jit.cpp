// Finds the recording for a call, or makes it.
#include <algorithm>

#include "jit/recent.h"
#include "mind/model.h"
#include "tensor/check.h"
#include "tensor/prepared.h"
#include "tensor/replay.h"
#include "tensor/signature.h"
#include "tensor/thread_state.h"

namespace mind::detail {

struct ReplayMemory {
  std::vector<uint64_t> signature;
  exec::Arguments arguments;
};

namespace {

/// Borrows the thread's ReplayMemory. A call that nests in another finds none, and makes its own.
class MemoryLease {
 public:
  MemoryLease() = default;
  MemoryLease(const MemoryLease&) = delete;
  MemoryLease& operator=(const MemoryLease&) = delete;
  ~MemoryLease() {
    memory_->arguments.inputs.clear();
    home_ = std::move(memory_);
  }

  ReplayMemory& operator*() const { return *memory_; }
  ReplayMemory* operator->() const { return memory_.get(); }

 private:
  std::shared_ptr<ReplayMemory>& home_ = thread_state().spare_replay;
  std::shared_ptr<ReplayMemory> memory_ = home_ ? std::move(home_) : std::make_shared<ReplayMemory>();
};

/// An argument that is also captured must be the one tensor under both names, in the recording as in the call.
bool suits(const Recording& recording, const std::vector<Tensor>& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::shared_ptr<TensorState>&state = Access::state(arguments[i]), &expected = recording.also_captured[i];
    if (expected ? state != expected : recording.is_captured.contains(state.get())) return false;
  }
  return has_same_captures(recording);
}

bool assigns_a_capture(const Recording& recording) {
  return std::ranges::any_of(recording.outputs, [&](const Recording::Output& output) {
    if (!output.target) return false;
    const auto [kind, position] = *output.target;
    return kind == Origin::capture || (kind == Origin::argument && recording.also_captured[position]);
  });
}

std::shared_ptr<const Recording> planned(Recording recording) {
  if (recording.device != nullptr) {
    recording.plan = exec::make_plan(std::exchange(recording.request, {}), *recording.device, current_context());
  }
  return std::make_shared<Recording>(std::move(recording));
}

[[noreturn]] void throw_forbidden(const Flat& arguments) {
  const auto show = [](const Tensor& tensor) {
    return support::text("{}{}", uop::name_of(tensor.dtype()), shape_text(graph_of(tensor)));
  };
  fail<TraceError>(
      "jit: tracing is forbidden, and no trace suits this call with ({}); warm_up with the same shapes, dtypes, "
      "numbers and modes, and with the captured tensors as they now are",
      support::join(arguments.tensors, ", ", show));
}

/// Almost always one. More differ in which arguments are also captured, or in the state of those that are.
using Recordings = std::vector<std::shared_ptr<const Recording>>;

}  // namespace

void check_not_rebound(const Flat& before, const Flat& after) {
  const auto same = [](const Tensor& a, const Tensor& b) {
    return b.defined() && Access::state(a) == Access::state(b);
  };
  if (before.words != after.words || before.dims != after.dims ||
      !std::ranges::equal(before.tensors, after.tensors, same)) {
    throw TraceError(
        "jit: the function changed a parameter that it takes by reference, which the caller would not see; return "
        "the new value, or change a tensor with assign()");
  }
}

struct Traces::State {
  explicit State(JitOptions given) : options(std::move(given)), signatures(options), recordings(options.max_traces) {}

  std::shared_ptr<const Recording> find(const support::Digest& key, const std::vector<Tensor>& arguments) {
    const std::lock_guard lock(recordings_mutex);
    if (const auto candidates = recordings.find(key)) {
      for (const auto& recording : *candidates) {
        if (suits(*recording, arguments)) return recording;
      }
    }
    return nullptr;
  }

  void keep(const support::Digest& key, std::shared_ptr<const Recording> recording) {
    const std::lock_guard lock(recordings_mutex);
    auto candidates = recordings.find(key);
    if (!candidates) recordings.insert(key, candidates = std::make_shared<Recordings>());
    if (candidates->size() == options.max_traces) candidates->erase(candidates->begin());
    candidates->push_back(std::move(recording));
  }

  /// Sets the symbols in `memory`.
  std::shared_ptr<const Recording> find_or_trace(const Flat& arguments, const std::function<Flat(Flat)>& body,
                                                 ReplayMemory& memory, bool may_trace) {
    const support::Digest key = signatures.key_of(arguments, memory.arguments.symbols, memory.signature);
    if (auto recording = find(key, arguments.tensors)) return recording;
    if (!may_trace) throw_forbidden(arguments);
    const std::lock_guard lock(tracing_mutex);
    if (auto recording = find(key, arguments.tensors)) return recording;
    const std::vector<UOps> shapes = signatures.shapes_of(arguments);
    const Runtime::Scope scope = Access::enter(context);
    auto recording = planned(Trace().record(arguments, shapes, signatures.dims_of(arguments), body));
    keep(key, recording);
    return recording;
  }

  const JitOptions options;
  const Signatures signatures;
  const std::shared_ptr<exec::Context> context = shared_current_context();
  std::atomic<bool> forbids_tracing = false;
  /// The user's function runs on one thread at a time, and doesn't hold up replays.
  std::mutex tracing_mutex, recordings_mutex;
  /// Two calls that assigned one captured tensor at once would lose an update, or read half of one made in place.
  std::mutex assigning_mutex;
  exec::Recent<support::Digest, std::shared_ptr<Recordings>, support::DigestHash> recordings;
};

Traces::Traces(JitOptions options) {
  if (options.max_traces == 0) throw Error("jit: max_traces must be at least 1");
  state_ = std::make_shared<State>(std::move(options));
}

RecycledFlat::RecycledFlat() : Flat(std::move(thread_state().spare_flat)) {}

RecycledFlat::~RecycledFlat() {
  tensors.clear();
  words.clear();
  dims.clear();
  thread_state().spare_flat = {std::move(tensors), std::move(words), std::move(dims)};
}

void Traces::call(Flat& arguments, const std::function<Flat(Flat)>& body) const {
  if (current_trace_id() != 0) {
    arguments = body(std::move(arguments));
    return;
  }
  const MemoryLease memory;
  const auto recording = state_->find_or_trace(arguments, body, *memory, !state_->forbids_tracing);
  std::unique_lock turn(state_->assigning_mutex, std::defer_lock);
  if (assigns_a_capture(*recording)) turn.lock();
  replay(*recording, arguments, memory->arguments, state_->context);
}

void Traces::warm_up(const Flat& arguments, const std::function<Flat(Flat)>& body) const {
  require_outside_jit("warm_up");
  const MemoryLease memory;
  const auto recording = state_->find_or_trace(arguments, body, *memory, true);
  std::unique_lock turn(state_->assigning_mutex, std::defer_lock);
  if (assigns_a_capture(*recording)) turn.lock();
  replay_without_effect(*recording, arguments.tensors, memory->arguments, state_->context);
}

PreparedCall Traces::prepare(Flat examples, const std::function<Flat(Flat)>& body) const {
  require_outside_jit("prepare");
  const Runtime::Scope scope = Access::enter(state_->context);
  // Each is to be a buffer of its own, though it may now be a number, another example or a captured tensor.
  for (Tensor& example : examples.tensors) example = example.detach();
  const MemoryLease memory;
  auto recording = state_->find_or_trace(examples, body, *memory, true);
  const Signatures& signatures = state_->signatures;
  return PreparedCall(std::make_unique<Prepared>(Prepared::Definition{std::move(recording), signatures.variables(),
                                                                      signatures.shapes_of(examples), state_->context},
                                                 examples.tensors, memory->arguments.symbols));
}

void Traces::forbid_tracing(bool forbidden) const { state_->forbids_tracing = forbidden; }

void Traces::forget() const {
  std::unique_lock lock(state_->recordings_mutex);
  const auto dropped = state_->recordings.clear();
  lock.unlock();
}

}  // namespace mind::detail
