#include "onnx/frame.h"

#include <algorithm>
#include <memory>

#include "mind/model.h"
#include "mind/profile.h"
#include "onnx/fold.h"
#include "onnx/raise.h"
#include "support/source.h"

namespace mind::onnx {
namespace {

/// Throws the error in hand again, as the first of these types that it has, with a prefix to its message.
template <class First, class... Others>
[[noreturn]] void throw_prefixed(const std::string& prefix, const std::exception& error) {
  if (dynamic_cast<const First*>(&error) != nullptr) throw First(prefix + error.what());
  if constexpr (sizeof...(Others) > 0) throw_prefixed<Others...>(prefix, error);
  throw FormatError(prefix + error.what());
}

Outputs outputs_of(const Call& call) {
  if (std::optional<Known> known = fold(call)) return {Value(*std::move(known))};
  if (Tensor raised = raise_pattern(call); raised.defined()) return {std::move(raised)};
  return (*call.node().definition)(call);
}

std::vector<Id> reads_of(const Node& node) {
  std::vector<Id> ids = node.inputs;
  ids.insert(ids.end(), node.captures.begin(), node.captures.end());
  return ids;
}

}  // namespace

std::vector<Value> Frame::run(const Graph& graph, const std::vector<Value>& inputs, double foreseen) {
  if (inputs.size() != graph.inputs.size()) {
    support::fail<FormatError>("its graph takes {} inputs, not {}", graph.inputs.size(), inputs.size());
  }
  // Graphs that functions hand on as attributes lie deeper than the file shows.
  if (std::ssize(places_) > most_nesting) support::fail<FormatError>("its graphs nest more than {} deep", most_nesting);
  for (size_t i = 0; i < inputs.size(); ++i) values_[graph.inputs[i]] = inputs[i];
  places_.push_back({&graph, 0, places_.empty() ? foreseen : foreseen * places_.back().foreseen});
  const std::shared_ptr<void> leave(nullptr, [this](void*) { places_.pop_back(); });
  add_work(std::ssize(graph.nodes) + 1);
  for (; places_.back().node < graph.nodes.size(); ++places_.back().node) run(*graph.nodes[places_.back().node]);
  std::vector<Value> outputs(graph.outputs.size());
  std::ranges::transform(graph.outputs, outputs.begin(), [&](Id id) { return value(id); });
  return outputs;
}

void Frame::run(const Node& node) {
  const auto prefix = [&] { return support::text("{} node {}: ", node.type, support::quote(node.name)); };
  const NameScope scope(node.name.empty() ? node.type : node.name);
  try {
    Outputs outputs = outputs_of(Call(node, *this));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] == absent) continue;
      if (i >= outputs.size()) support::fail<FormatError>("it has no output {}", i);
      values_[node.outputs[i]] = std::move(outputs[i]);
    }
  } catch (const detail::ValuesNeeded& needed) {
    throw detail::ValuesNeeded(prefix() + needed.what(), needed.inputs);
  } catch (const Error& error) {
    throw_prefixed<ShapeError, DTypeError, IndexError, DeviceError, CompileError, TraceError, LimitError,
                   CancelledError, CheckError>(prefix(), error);
  } catch (const std::logic_error&) {  // a list that is too short or too long for its use
    throw FormatError(prefix() + "its attributes don't fit its inputs");
  }
}

void Frame::add_work(int64_t nodes) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  constexpr int most = 1 << 11;  // or a fuzzer would spend its time in loops that are long, but allowed
#else
  constexpr int most = 1 << 21;
#endif
  work_done_ += static_cast<double>(nodes);
  work_foreseen_ += static_cast<double>(nodes) * places_.back().foreseen;
  if (std::max(work_done_, work_foreseen_) <= most) return;
  detail::require_outside_jit(support::text("a model that unrolls to over {} nodes", most).c_str());
}

void Frame::check_setting(const Tensor& tensor) {
  constexpr int64_t most = 1 << 16;
  if (tensor.numel() <= most) return;
  support::fail<FormatError>("a shape or a setting has {} elements, which is more than {}", tensor.numel(), most);
}

const Value& Frame::value(Id id) const {
  static const Value nothing;
  if (id == absent) return nothing;
  return values_[id].is_nothing() ? model_.origins[id].initializer : values_[id];
}

const Node* Frame::producer(Id id) const {
  return id != absent && model_.origins[id].is_output ? model_.origins[id].node : nullptr;
}

bool Frame::read_condition(const Value& condition, const Node& reader) const {
  if (const std::optional<double> number = condition.number()) return *number != 0;
  const Tensor tensor = condition.tensor();
  compute_with_live_values(tensor);
  try {
    return tensor.item<bool>();
  } catch (const TraceError&) {
    std::vector<size_t> inputs = inputs_behind(reader.type == "If" ? reader.inputs : reads_of(reader));
    if (std::ranges::any_of(inputs, [&](size_t input) { return model_.inputs[input].dtype >= f8e4m3; })) {
      throw TraceError("what it runs depends on data, which one graph cannot follow");
    }
    throw_values_needed(std::move(inputs));
  }
}

void Frame::compute_with_live_values(const Tensor& tensor) const {
  std::vector<Tensor> live{tensor};
  for (const auto& [graph, current, foreseen] : places_) {
    std::set<Id> read_later(graph->outputs.begin(), graph->outputs.end());
    for (size_t later = current; later < graph->nodes.size(); ++later) {
      for (const Id id : reads_of(*graph->nodes[later])) read_later.insert(id);
    }
    std::vector<Id> defined = graph->inputs;
    for (size_t earlier = 0; earlier < current; ++earlier) {
      defined.insert(defined.end(), graph->nodes[earlier]->outputs.begin(), graph->nodes[earlier]->outputs.end());
    }
    for (const Id id : defined) {
      if (read_later.contains(id) && value(id).is_tensor() && !value(id).is_on_host())
        live.push_back(value(id).tensor());
    }
  }
  realize(live);
}

std::vector<size_t> Frame::inputs_behind(std::vector<Id> ids) const {
  std::vector<size_t> inputs;
  std::set<Id> seen{absent};
  while (!ids.empty()) {
    const Id id = ids.back();
    ids.pop_back();
    if (!seen.insert(id).second || value(id).is_on_host()) continue;
    if (const Node* node = model_.origins[id].node) {
      std::ranges::copy(reads_of(*node), std::back_inserter(ids));
    } else if (const auto input = std::ranges::find(model_.main.inputs, id); input != model_.main.inputs.end()) {
      inputs.push_back(input - model_.main.inputs.begin());
    }
  }
  return inputs;
}

void Frame::throw_values_needed(Id id) const { throw_values_needed(inputs_behind({id})); }

void Frame::throw_values_needed(std::vector<size_t> inputs) const {
  if (inputs.empty()) throw TraceError("it needs a number that is computed from dynamic extents or from weights");
  const auto name = [&](size_t input) { return support::quote(model_.inputs[input].name); };
  const std::string names = support::join(inputs, ", ", name);
  throw detail::ValuesNeeded("it depends on the values of " + names + ", which one graph cannot follow",
                             std::move(inputs));
}

}  // namespace mind::onnx
