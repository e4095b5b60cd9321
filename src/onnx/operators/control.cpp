// Operators that hold graphs. Loops are unrolled, and their equal steps share kernels.
#include <algorithm>
#include <array>

#include "mind/cond.h"
#include "mind/model.h"
#include "mind/movement.h"
#include "mind/reductions.h"
#include "onnx/frame.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

std::vector<Tensor> tensors_of(const std::vector<Value>& values) {
  std::vector<Tensor> tensors(values.size());
  std::ranges::transform(values, tensors.begin(), &Value::tensor);
  return tensors;
}

/// Leaves the choice to the plan where the branches give like tensors. Otherwise the host has to know.
Outputs if_node(const Call& call) {
  Frame& frame = call.frame();
  const auto branch = [&](bool taken) { return frame.run(call.graph(taken ? "then_branch" : "else_branch"), {}); };
  if (!call.value(0).number() && !frame.unlike_branches.contains(&call.node())) {
    try {
      const std::vector<Tensor> results =
          cond(call[0], [&] { return tensors_of(branch(true)); }, [&] { return tensors_of(branch(false)); });
      return {results.begin(), results.end()};
    } catch (const Error&) {  // the branch that is at fault may not be the one to take
      frame.unlike_branches.insert(&call.node());
    }
  }
  return branch(frame.read_condition(call.value(0), call.node()));
}

/// What a body gives: the values that it carries on, and then those of which each step adds one to a list.
class Steps {
 public:
  Steps(const Call& call, std::vector<Value> initial)
      : call_(call), body_(call.graph("body")), carried_(std::move(initial)) {
    if (body_.outputs.size() < carried_.size()) call.refuse("its body has too few outputs");
    lists_.resize(body_.outputs.size() - carried_.size());
  }

  const std::vector<Value>& carried() const { return carried_; }
  std::vector<std::vector<Tensor>>& lists() { return lists_; }

  void take(const std::vector<Value>& inputs, double foreseen) {
    const std::vector<Value> outputs = call_.frame().run(body_, inputs, foreseen);
    for (size_t i = 0; i < lists_.size(); ++i) lists_[i].push_back(outputs[carried_.size() + i].tensor());
    std::copy_n(outputs.begin(), carried_.size(), carried_.begin());
  }

  /// In a trace it throws TraceError, and the model then runs untraced.
  void compute() const {
    std::vector<Tensor> tensors;
    for (const Value& value : carried_) {
      if (value.is_tensor() && !value.is_on_host()) tensors.push_back(value.tensor());
    }
    for (const std::vector<Tensor>& list : lists_) tensors.push_back(list.back());
    detail::require_outside_jit("a loop of so many steps");
    realize(tensors);
  }

  /// With no step taken, one that is never computed tells the types and shapes of the lists.
  Tensor stacked(size_t list, int64_t axis, const std::vector<Value>& any_inputs) const {
    const std::vector<Tensor>& items = lists_[list];
    const Tensor like =
        items.empty() ? call_.frame().run(body_, any_inputs)[carried_.size() + list].tensor() : items[0];
    const int along = call_.checked_axis(axis, like.rank() + 1);
    return items.empty() ? like.unsqueeze(along).slice(along, 0, 0) : stack(items, along);
  }

 private:
  const Call& call_;
  const Graph& body_;
  std::vector<Value> carried_;
  std::vector<std::vector<Tensor>> lists_;
};

Outputs loop_node(const Call& call) {
  // A graph of more steps takes longer to compile than to run a step at a time.
  constexpr int64_t most_unrolled = 4096;
  const int64_t limit = call.has(0) ? call.read_integer(0) : INT64_MAX;
  if (!call.has(0) && !call.has(1)) call.refuse("it has neither a count nor a condition, and would never end");
  std::vector<Value> initial = call.values(2);
  initial.insert(initial.begin(), call.has(1) ? call.value(1) : Value(Known{{1}, true, bool_}));
  Steps steps(call, initial);
  const auto inputs_of = [&](int64_t step) {
    std::vector<Value> inputs = steps.carried();
    inputs.insert(inputs.begin(), Value(Known{{step}, true}));
    return inputs;
  };
  for (int64_t step = 0; step < limit; ++step) {
    if (call.has(1) && !call.frame().read_condition(steps.carried()[0], call.node())) break;
    const bool is_counted = call.has(0) && limit < INT32_MAX;  // exporters give a while loop a huge count
    if (step > 0 && (is_counted ? limit : step) > most_unrolled) steps.compute();
    steps.take(inputs_of(step), limit <= most_unrolled ? foreseen_at(step, limit) : 1);
  }
  Outputs outputs(steps.carried().begin() + 1, steps.carried().end());
  for (size_t list = 0; list < steps.lists().size(); ++list) outputs.emplace_back(steps.stacked(list, 0, inputs_of(0)));
  return outputs;
}

/// `inputs` are the states, and then the tensors to scan.
Outputs scan_over(const Call& call, const std::vector<Value>& inputs, double foreseen = 1) {
  const int64_t scanned = call.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs)) call.refuse("it cannot scan {} of its inputs", scanned);
  const auto setting = [&](std::string_view name, size_t position) {
    const std::vector<int64_t> values = call.integers(name);
    return values.empty() ? 0 : values.at(position);
  };
  std::vector<Tensor> sequences = tensors_of({inputs.end() - scanned, inputs.end()});
  for (size_t i = 0; Tensor & sequence : sequences) {
    sequence = sequence.movedim(call.checked_axis(setting("scan_input_axes", i), sequence.rank()), 0);
    if (setting(call.opset() < 9 ? "directions" : "scan_input_directions", i++) != 0) sequence = sequence.flip(0);
    if (sequence.size(0) != sequences[0].size(0)) throw ShapeError("the inputs that it scans differ in length");
  }
  Steps steps(call, {inputs.begin(), inputs.end() - scanned});
  const int64_t length = sequences[0].size(0).value();
  const auto inputs_of = [&](int64_t step) {
    std::vector<Value> all = steps.carried();
    for (const Tensor& x : sequences) all.emplace_back(length > 0 ? x[step] : sum(x, 0).cast(x.dtype()));
    return all;
  };
  for (int64_t step = 0; step < length; ++step) steps.take(inputs_of(step), foreseen * foreseen_at(step, length));
  Outputs outputs = steps.carried();
  for (size_t list = 0; list < steps.lists().size(); ++list) {
    if (setting("scan_output_directions", list) != 0) std::ranges::reverse(steps.lists()[list]);
    outputs.emplace_back(steps.stacked(list, setting("scan_output_axes", list), inputs_of(0)));
  }
  return outputs;
}

/// In opset 8 every input and output has a batch axis first.
Outputs scan_node(const Call& call) {
  if (call.opset() >= 9) return scan_over(call, call.values());
  if (call.has(0)) call.refuse("sequence_lens is not supported");
  std::vector<std::vector<Tensor>> rows(call.output_count());
  const int64_t batch = counted_steps(call, call[1].size(0), 1);
  for (int64_t row = 0; row < batch; ++row) {
    std::vector<Value> inputs = call.values(1);
    for (Value& input : inputs) input = input.tensor()[row];
    const Outputs results = scan_over(call, inputs, foreseen_at(row, batch));
    for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(results.at(i).tensor());
  }
  Outputs outputs(rows.size());
  std::ranges::transform(rows, outputs.begin(), [](const std::vector<Tensor>& items) { return stack(items); });
  return outputs;
}

constexpr auto control_table = std::to_array<Operator>({{"If", if_node}, {"Loop", loop_node}, {"Scan", scan_node}});

}  // namespace

Operators control_operators() { return control_table; }

}  // namespace mind::onnx
