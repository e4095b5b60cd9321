// Finds the recording for a call, or makes it.
#include <algorithm>

#include "jit/recent.h"
#include "tensor/check.h"
#include "tensor/replay.h"
#include "tensor/thread_state.h"
#include "uop/build.h"
#include "uop/evaluate.h"

namespace mind::detail {
namespace {

using namespace uop;

/// What a call's arguments look like.
struct Signature {
  std::vector<uint64_t> words;
  std::vector<int64_t> symbols;
  /// With symbols for the dynamic axes. Left empty if there are none.
  std::vector<UOps> shapes;
  UOps dims;
};

/// Gives each name one symbol, with the bounds of its first mention.
class Symbols {
 public:
  explicit Symbols(std::vector<int64_t>& values) : values_(values) {}

  /// The symbol, or else the value if that is below `least_symbolic`.
  UOp bind(const std::string& name, int64_t value, int64_t min, int64_t max, int64_t least_symbolic) {
    if (value < min || value > max) {
      fail<ShapeError>("jit: dynamic extent '{}' is {}, outside its bounds {} to {}", name, value, min, max);
    }
    const auto slot = std::ranges::find(variables_, name, &Variable::name) - variables_.begin();
    if (slot == std::ssize(variables_)) {
      variables_.push_back({name, static_cast<int>(slot), std::max(min, least_symbolic), max});
      values_.push_back(value);
    }
    if (values_[slot] != value)
      fail<ShapeError>("jit: dynamic extent '{}' is both {} and {}", name, values_[slot], value);
    const Variable& variable = variables_[slot];
    return value >= variable.min && variable.min < variable.max ? make(Op::Symbol, {}, variable) : index(value);
  }

 private:
  std::vector<Variable> variables_;
  std::vector<int64_t>& values_;
};

void bind_symbols(const JitOptions& options, Signature& signature) {
  Symbols symbols(signature.symbols);
  for (const auto& [argument, axis, max, min, name] : options.dynamic) {
    if (argument < 0 || argument >= std::ssize(signature.shapes)) {
      fail<ShapeError>("jit: dynamic axis '{}' is of tensor {}, but there are {}", name, argument,
                       signature.shapes.size());
    }
    UOps& shape = signature.shapes[argument];
    const int rank = static_cast<int>(shape.size());
    if (axis < -rank || axis >= rank) {
      fail<ShapeError>("jit: tensor {} has no axis {} to be dynamic axis '{}'", argument, axis, name);
    }
    // An empty axis gets a trace of its own, so that operations may count on there being an element.
    UOp& extent = shape[axis < 0 ? axis + rank : axis];
    extent = symbols.bind(name, evaluate(extent, signature.symbols), min, max, 1);
  }
  for (const auto& [argument, max, min, name] : options.dynamic_dims) {
    if (argument < 0 || argument >= std::ssize(signature.dims)) {
      fail<ShapeError>("jit: Dim {} is dynamic, but the function takes {}", argument, signature.dims.size());
    }
    UOp& dim = signature.dims[argument];
    dim = symbols.bind(name.empty() ? support::text("dim{}", argument) : name, evaluate(dim, signature.symbols), min,
                       max, 0);
  }
}

Signature signature_of(const Flat& arguments, const JitOptions& options) {
  const std::vector<Tensor>& tensors = arguments.tensors;
  Signature signature;
  for (const Dim& dim : arguments.dims) signature.dims.push_back(Access::extent(dim));
  if (!options.dynamic.empty() || !options.dynamic_dims.empty()) {
    for (const Tensor& tensor : tensors) signature.shapes.push_back(graph_of(tensor).shape());
    bind_symbols(options, signature);
  }
  const auto [grad, training, autocast] = thread_state().modes;
  signature.words.reserve(arguments.words.size() + 1 + 4 * tensors.size());
  signature.words = arguments.words;
  signature.words.push_back(uint64_t(autocast.value_or(f32)) * 4 + (grad ? 2 : 0) + (training ? 1 : 0));
  for (const UOp& dim : signature.dims) signature.words.push_back(dim->hash);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const UOp value = graph_of(tensors[i]);
    const Cell& cell = cell_of(value);
    const auto is_this = [&](const Tensor& other) { return Access::state(other) == Access::state(tensors[i]); };
    const auto first_passed_as = static_cast<uint64_t>(std::ranges::find_if(tensors, is_this) - tensors.begin());
    signature.words.insert(signature.words.end(),
                           {(signature.shapes.empty() ? value[0] : tuple(signature.shapes[i]))->hash,
                            reinterpret_cast<uintptr_t>(cell.device), first_passed_as,
                            uint64_t(value.dtype()) * 8 + (cell.is_trainable() ? 4 : 0) + (cell.parameter ? 2 : 0) +
                                (cell.number ? 1 : 0)});
  }
  return signature;
}

/// An argument that is also captured must be the one tensor under both names, in the recording as in the call.
/// And no captured tensor may have been frozen, thawed or converted since.
bool suits(const Recording& recording, const std::vector<Tensor>& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::shared_ptr<TensorState>&state = Access::state(arguments[i]), &expected = recording.also_captured[i];
    if (expected ? state != expected : std::ranges::count(recording.tensors, state) > 0) return false;
  }
  const auto lock = lock_cells();
  return std::ranges::all_of(recording.captures, [&](const Recording::Capture& capture) {
    const UOp& value = recording.tensors[capture.position]->value;
    const Cell& cell = cell_of(value);
    return value.dtype() == capture.dtype && cell.device == capture.device && cell.is_trainable() == capture.trainable;
  });
}

bool assigns_a_capture(const Recording& recording) {
  return std::ranges::any_of(recording.outputs, [&](const Recording::Output& output) {
    if (!output.target) return false;
    const auto [kind, position] = *output.target;
    return kind == Origin::capture || (kind == Origin::argument && recording.also_captured[position]);
  });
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
  explicit State(JitOptions given) : options(std::move(given)), recordings(options.max_traces) {}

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

  const JitOptions options;
  const std::shared_ptr<exec::Context> context = shared_current_context();
  /// The user's function runs on one thread at a time, and doesn't hold up replays.
  std::mutex tracing_mutex, recordings_mutex;
  /// Two calls that assigned one captured tensor at once would lose an update, or read half of one made in place.
  std::mutex assigning_mutex;
  exec::Recent<support::Digest, std::shared_ptr<Recordings>, support::DigestHash> recordings;
};

Traces::Traces(JitOptions options) {
  if (options.max_traces == 0) throw Error("jit: max_traces must be at least 1");
  const auto check_bounds = [](const auto& dynamic) {
    if (dynamic.min < 0 || dynamic.min > dynamic.max || dynamic.max > int64_t{1} << 40) {
      fail<ShapeError>("jit: dynamic extent '{}' cannot have the bounds {} to {}", dynamic.name, dynamic.min,
                       dynamic.max);
    }
  };
  std::ranges::for_each(options.dynamic, check_bounds);
  std::ranges::for_each(options.dynamic_dims, check_bounds);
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
  Signature signature = signature_of(arguments, state_->options);
  const support::Digest key = support::digest(signature.words.data(), signature.words.size() * sizeof(uint64_t));
  std::shared_ptr<const Recording> recording = state_->find(key, arguments.tensors);
  if (!recording) {
    const std::lock_guard lock(state_->tracing_mutex);
    recording = state_->find(key, arguments.tensors);
    if (!recording) {
      for (size_t i = signature.shapes.size(); i < arguments.tensors.size(); ++i) {
        signature.shapes.push_back(graph_of(arguments.tensors[i]).shape());
      }
      const Runtime::Scope scope = Access::enter(state_->context);
      recording = std::make_shared<Recording>(Trace().record(arguments, signature.shapes, signature.dims, body));
      state_->keep(key, recording);
    }
  }
  std::unique_lock turn(state_->assigning_mutex, std::defer_lock);
  if (assigns_a_capture(*recording)) turn.lock();
  arguments = replay(*recording, arguments.tensors, std::move(signature.symbols), state_->context);
}

}  // namespace mind::detail
