// Runs a program by the most general trace that it allows. Where a trace fails, the next assumes more: tighter bounds,
// then one fixed axis after another, then the values of inputs that decide shapes. What fails even so runs untraced.
#include "mind/program.h"

#include <bit>
#include <mutex>
#include <optional>
#include <set>

#include "mind/memory.h"
#include "mind/model.h"
#include "mind/modes.h"
#include "tensor/access.h"
#include "tensor/naming.h"
#include "tensor/specs.h"
#include "tensor/thread_state.h"

namespace mind {

using namespace detail;

namespace detail {

/// What traces may assume.
struct Strategy {
  enum Axes : uint8_t { rounded_bounds, exact_bounds, untraced } axes = rounded_bounds;
  /// Of the axes that are symbols.
  std::map<std::string, int64_t> bounds = {};
  /// The axes that never are.
  std::set<std::string> fixed = {};
  /// The inputs whose bytes are part of the signature.
  std::set<size_t> specialised = {};
};

/// The traces that follow one strategy.
class Attempt {
 public:
  Attempt(const ProgramDefinition& definition, Strategy strategy)
      : definition_(definition), strategy_(std::move(strategy)), traces_(options()) {}

  /// Orders attempts by age, so that a slow call doesn't bring back an old one.
  const uint64_t serial = uop::Object().serial;

  const Strategy& strategy() const { return strategy_; }

  std::vector<Tensor> call(const std::vector<Tensor>& inputs) const {
    if (strategy_.axes == Strategy::untraced) {
      std::vector<Tensor> results = definition_.function(inputs);
      realize(results);
      return results;
    }
    Flat flat{inputs, {}};
    for (const size_t position : strategy_.specialised) {
      for (const std::byte byte : to_bytes(inputs[position])) flat.words.push_back(static_cast<uint64_t>(byte));
    }
    traces_.call(flat, [this](const Flat& traced) { return trace(traced); });
    return std::move(flat.tensors);
  }

  PreparedCall prepare(const std::vector<Tensor>& examples) const {
    return traces_.prepare({examples, {}}, [this](const Flat& traced) { return trace(traced); });
  }

 private:
  Flat trace(const Flat& traced) const {
    for (size_t i = 0; i < traced.tensors.size(); ++i) name_in_trace(traced.tensors[i], definition_.inputs[i].name);
    Flat results{definition_.function(with_values(traced)), {}};
    for (size_t i = 0; i < std::min(results.tensors.size(), definition_.outputs.size()); ++i)
      name_in_trace(results.tensors[i], definition_.outputs[i].name);
    return results;
  }

  JitOptions options() const {
    JitOptions options{.dynamic = dynamic_axes(definition_.inputs, strategy_.bounds, 0)};
    std::erase_if(options.dynamic,
                  [&](const DynamicAxis& axis) { return strategy_.specialised.contains(axis.argument); });
    return options;
  }

  /// What a trace makes from the host's bytes, it can read.
  std::vector<Tensor> with_values(const Flat& traced) const {
    std::vector<Tensor> inputs = traced.tensors;
    auto word = traced.words.begin();
    for (const size_t position : strategy_.specialised) {
      const Tensor input = inputs[position];
      std::vector<std::byte> bytes(input.numel() * element_size(input.dtype()));
      for (std::byte& byte : bytes) byte = static_cast<std::byte>(*word++);
      inputs[position] = from_bytes(bytes, input.shape(), input.dtype()).to(input.device());
    }
    return inputs;
  }

  const ProgramDefinition& definition_;
  Strategy strategy_;
  Traces traces_;
};

}  // namespace detail

namespace {

/// An input with more elements is data, not a shape.
constexpr int64_t most_specialised_elements = 64;

using Extents = std::map<std::string, Dim>;

void require_no_effects(const ProgramDefinition& definition) {
  if (definition.finish)
    throw TraceError("a program that saves files can only be run: it cannot be traced, prepared, exported or built");
}

/// Nothing if those inputs are too large, or were specialised to no avail.
std::optional<Strategy> specialising(Strategy strategy, const ValuesNeeded& needed, const std::vector<Tensor>& inputs) {
  const size_t before = strategy.specialised.size();
  for (const size_t position : needed.inputs) {
    if (inputs[position].numel() > most_specialised_elements) return std::nullopt;
    strategy.specialised.insert(position);
  }
  return strategy.specialised.size() > before ? std::optional(strategy) : std::nullopt;
}

/// The symbol that is furthest from the front of an input, where a batch is.
std::string innermost_symbol(const Strategy& strategy, const std::vector<TensorSpec>& inputs) {
  std::pair<size_t, std::string> innermost;
  for (const TensorSpec& input : inputs) {
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      const std::string& name = input.shape[axis].name;
      if (strategy.bounds.contains(name)) innermost = std::max(innermost, {axis, name});
    }
  }
  return innermost.second;
}

Strategy assuming_more(Strategy strategy, const Extents& extents, const std::vector<TensorSpec>& inputs) {
  if (strategy.bounds.empty()) {
    strategy.axes = Strategy::untraced;
  } else if (strategy.axes == Strategy::rounded_bounds) {
    // A table of positions may end before the next power of two.
    strategy.axes = Strategy::exact_bounds;
    for (auto& [name, bound] : strategy.bounds) bound = std::max<int64_t>(extents.at(name).value(), 1);
  } else {
    strategy.axes = Strategy::rounded_bounds;
    strategy.bounds.erase(*strategy.fixed.insert(innermost_symbol(strategy, inputs)).first);
  }
  return strategy;
}

}  // namespace

class TensorProgram::State {
 public:
  explicit State(ProgramDefinition given)
      : definition(std::move(given)),
        attempt_(std::make_shared<Attempt>(definition, Strategy{.bounds = definition.bounds})) {}

  std::vector<Tensor> call(const std::vector<Tensor>& inputs) {
    const Extents extents = bind_axes(definition.inputs, inputs);
    const Runtime::Scope scope = Access::enter(context_);
    const NoGrad no_grad;
    const Evaluation evaluation;
    for (std::shared_ptr<const Attempt> attempt = attempt_for(extents);;) {
      const Strategy& strategy = attempt->strategy();
      std::optional<Strategy> fallback;
      try {
        std::vector<Tensor> results = attempt->call(inputs);
        keep(std::move(attempt));
        return results;
      } catch (const ValuesNeeded& needed) {
        if (strategy.axes == Strategy::untraced) throw;
        fallback = specialising(strategy, needed, inputs).value_or(Strategy{Strategy::untraced});
      } catch (const TraceError&) {
        if (strategy.axes == Strategy::untraced) throw;
      } catch (const ShapeError&) {
        // Symbols are unequal wherever they might be, so only fixed extents show that the inputs are at fault.
        if (strategy.bounds.empty()) throw;
      }
      attempt = std::make_shared<Attempt>(definition,
                                          fallback ? *fallback : assuming_more(strategy, extents, definition.inputs));
    }
  }

  PreparedCall prepare(const std::vector<Tensor>& examples) const {
    bind_axes(definition.inputs, examples);
    require_no_effects(definition);
    const Runtime::Scope scope = Access::enter(context_);
    const NoGrad no_grad;
    const Evaluation evaluation;
    return Attempt(definition, {.bounds = definition.bounds}).prepare(examples);
  }

  const ProgramDefinition definition;

 private:
  /// The present one, unless an axis has changed its extent for the first time, or has passed its bound.
  std::shared_ptr<const Attempt> attempt_for(const Extents& extents) {
    const std::lock_guard lock(mutex_);
    const Strategy& strategy = attempt_->strategy();
    if (strategy.axes == Strategy::untraced) return attempt_;
    std::map<std::string, int64_t> bounds = strategy.bounds;
    for (const auto& [name, dim] : extents) {
      const int64_t extent = dim.value(), first = first_extents_.try_emplace(name, extent).first->second;
      if (strategy.fixed.contains(name)) continue;
      if (bounds.contains(name) ? extent <= bounds[name] : extent == first) continue;
      const auto wanted = static_cast<uint64_t>(std::max(extent, first));
      bounds[name] = static_cast<int64_t>(strategy.axes == Strategy::rounded_bounds ? std::bit_ceil(wanted) : wanted);
    }
    if (bounds == strategy.bounds) return attempt_;
    return std::make_shared<Attempt>(definition, Strategy{strategy.axes, bounds, strategy.fixed, strategy.specialised});
  }

  /// Only what has worked is kept, so that a bad input doesn't slow down the calls after it.
  void keep(std::shared_ptr<const Attempt> attempt) {
    const std::lock_guard lock(mutex_);
    if (attempt->serial > attempt_->serial) attempt_ = std::move(attempt);
  }

  const std::shared_ptr<exec::Context> context_ = shared_current_context();
  std::mutex mutex_;
  std::shared_ptr<const Attempt> attempt_;
  std::map<std::string, int64_t> first_extents_;
};

TensorProgram::TensorProgram(ProgramDefinition definition) {
  check_definition(definition);
  for (const auto& [name, weight] : definition.weights) name_weight(weight, name);
  state_ = std::make_shared<State>(std::move(definition));
}

const std::vector<TensorSpec>& TensorProgram::inputs() const { return state_->definition.inputs; }
const std::vector<TensorSpec>& TensorProgram::outputs() const { return state_->definition.outputs; }
const std::map<std::string, Tensor>& TensorProgram::weights() const { return state_->definition.weights; }
const std::map<std::string, int64_t>& TensorProgram::bounds() const { return state_->definition.bounds; }

std::vector<Tensor> TensorProgram::operator()(const std::vector<Tensor>& inputs) const {
  if (current_trace_id() != 0) return forward(inputs);
  std::vector<Tensor> results = state_->call(inputs);
  if (!state_->definition.finish) return results;
  state_->definition.finish(std::span(results).subspan(outputs().size()));
  results.resize(outputs().size());
  return results;
}

std::map<std::string, Tensor> TensorProgram::run(const std::map<std::string, Tensor>& inputs) const {
  const std::vector<Tensor> results = (*this)(in_order(this->inputs(), inputs));
  std::map<std::string, Tensor> named;
  for (size_t i = 0; i < results.size(); ++i) named.emplace(outputs().at(i).name, results[i]);
  return named;
}

TensorProgram TensorProgram::for_current_runtime() const { return TensorProgram(state_->definition); }

PreparedCall TensorProgram::prepare(const std::vector<Tensor>& examples) const { return state_->prepare(examples); }

std::vector<Tensor> TensorProgram::forward(const std::vector<Tensor>& inputs) const {
  bind_axes(this->inputs(), inputs);
  require_no_effects(state_->definition);
  return state_->definition.function(inputs);
}

}  // namespace mind
